// @ts-check
// The table of sections.
'use strict';

/** A section and a span may share a name.
 * @param {{kind: string, name: string}} section */
const sectionKey = ({kind, name}) => `${kind}:${name}`;

/** The time that shares are taken of.
 * @param {Profile} profile */
const wholeTime = profile =>
  sum(profile.sections.map(s => s.self_ns)) + profile.probe_ns + profile.unaccounted_ns;

/** @param {Section} s */
const sectionTags = s => [
  s.kind == 'span' && tag('span', 'Overlaps other work, so it takes no share'),
  s.estimated && tag('est.', 'Estimated: some calls were not timed, so only the count is exact'),
  s.too_short && tag('short', 'Too short: a call takes less than twice what its probes cost')];

/** @param {Profile} profile */
function drawSections(profile) {
  const whole = wholeTime(profile);
  const share = (/** @type {number} */ ns) => ratio(ns, whole);
  /** @type {(title: string, key: keyof Figures) => Column<Section>} */
  const perCall = (title, key) =>
    ({title, value: s => s.timed ? Number(s[key]) : null, format: duration});
  /** @type {Column<Section>[]} */
  const columns = [
    {title: 'Section', value: s => s.name, dress: s => label(s.name, ...sectionTags(s))},
    {title: 'Share', value: s => s.kind == 'span' ? null : share(s.self_ns), format: percent,
      dress: (s, plain) => s.kind != 'span' && meter(share(s.self_ns), s.name, plain)},
    {title: 'Self', value: s => s.kind == 'span' ? null : s.self_ns, format: duration},
    {title: 'Total', value: s => s.total_ns, format: duration},
    {title: 'Calls', value: s => s.calls, format: count},
    {title: 'Calls/s', value: s => ratio(s.calls * 1e9, profile.window_ns), format: count},
    perCall('Mean', 'mean_ns'), perCall('p50', 'p50_ns'), perCall('p99', 'p99_ns'),
    perCall('p99.9', 'p999_ns'), perCall('Max', 'max_ns')];
  if (profile.sections.some(s => s.off_cpu_ns != null))
    columns.push({title: 'Off-CPU', value: s => s.off_cpu_ns, format: duration});

  /** @type {(name: string, ns: number, title: string) => HTMLElement} */
  const overhead = (name, ns, title) => el('tr', {title},
    el('td.text', {}, name), el('td', {}, meter(share(ns), name, quantity(percent(share(ns))))),
    el('td', {}, ...quantity(duration(ns))), el('td', {colspan: `${columns.length - 3}`}));

  drawTable('sections', {
    columns,
    rows: profile.sections.filter(s => matches(s.name)),
    empty: profile.sections.length ? 'No section matches the filter.' : NO_CALLS,
    footer: [
      overhead('(probes)', profile.probe_ns, 'The estimated cost of measuring'),
      overhead('(unaccounted)', profile.unaccounted_ns, 'Time that threads spent in no section')],
    isChosen: s => sectionKey(s) == view.section,
    choose: s => change({section: sectionKey(s)}),
  });
}
