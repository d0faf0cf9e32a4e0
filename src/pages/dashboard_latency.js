// @ts-check
// The chosen section's histogram, on a logarithmic axis, with its percentiles.
'use strict';

const BINS = 64;
const decades = (/** @type {number} */ ns) => Math.log10(Math.max(ns, 1));
const bucketEnd = (/** @type {number} */ lowest) =>
  lowest + (lowest < 128 ? 1 : 2 ** (Math.floor(Math.log2(lowest)) - 6));

/** @param {Profile} profile */
function drawLatency(profile) {
  const s = profile.sections.find(s => sectionKey(s) == view.section);
  const title = el('h2', {}, view.section.replace(/^\w+:/, '') || 'Latency',
    s?.timed ? el('small', {}, `latency of ${callCount(s.timed)}`) : null);
  if (!s?.buckets.length)
    return patch(byId('latency'), title, empty('No timed call in this window.'));

  const figures = {Min: s.min_ns, Mean: s.mean_ns, Max: s.max_ns,
    p50: s.p50_ns, p90: s.p90_ns, p99: s.p99_ns, 'p99.9': s.p999_ns};
  patch(byId('latency'), title, histogram(s), el('dl', {}, fact('Calls', count(s.calls)),
    ...Object.entries(figures).map(([term, ns]) => fact(term, duration(ns)))));
}

/** @param {Section} s */
function histogram(s) {
  // The axis ends on half decades, so that it holds still between refreshes.
  const low = Math.floor(2 * decades(s.buckets[0][0])) / 2;
  const end = decades(bucketEnd(s.buckets[s.buckets.length - 1][0]));
  const range = Math.max(Math.ceil(2 * end) / 2 - low, 1);
  const position = (/** @type {number} */ ns) => (decades(ns) - low) / range;
  const edge = (/** @type {number} */ bin) => 10 ** (low + range * bin / BINS);

  const bins = rebin(s.buckets, position), tallest = Math.max(...bins);
  // Heights are square roots, or the tail would be too low to see.
  const bars = bins.map((calls, i) => calls > 0 &&
    el('i.bin' + (edge(i) > s.p99_ns ? '.p99' : edge(i) > s.p90_ns ? '.p90' : ''), {
      style: across(i / BINS, 1 / BINS) + `height:${72 * Math.sqrt(calls / tallest)}%`,
      title: `${duration(edge(i))} to ${duration(edge(i + 1))}: ${callCount(calls)}`}));
  const marks = Object.entries({p50: s.p50_ns, p90: s.p90_ns, p99: s.p99_ns, 'p99.9': s.p999_ns})
    .map(([name, ns], i) => el('i.mark', {style: across(position(ns), 0) + `height:${94 - 7 * i}%`},
      el('b', {}, name)));
  const ticks = axisTicks(low, range).map(ns =>
    el('i.tick', {style: `left:${100 * position(ns)}%`}, duration(ns).replace(/\.0+ /, ' ')));
  return el('div.plot', {role: 'img', 'aria-label': 'Histogram'}, ...bars, ...marks, ...ticks);
}

/** Shares each bucket among the bins that it overlaps: whole buckets would draw false ripples.
 * @param {Section['buckets']} buckets @param {(ns: number) => number} position */
function rebin(buckets, position) {
  const bins = Array.from({length: BINS}, () => 0);
  for (const [lowest, calls] of buckets) {
    const from = BINS * position(lowest), to = BINS * position(bucketEnd(Math.max(lowest, 1)));
    for (let i = Math.floor(from); i < Math.min(to, BINS); i++)
      bins[i] += calls * (Math.min(to, i + 1) - Math.max(from, i)) / (to - from);
  }
  return bins;
}

/** Round times within `range` decades of `low`.
 * @param {number} low @param {number} range */
function axisTicks(low, range) {
  const ticks = [];
  for (let power = Math.floor(low); power <= low + range; power += Math.ceil(range / 6))
    for (const step of range > 2 ? [1] : [1, 2, 5]) ticks.push(step * 10 ** power);
  return ticks.filter(ns => decades(ns) >= low && decades(ns) <= low + range);
}
