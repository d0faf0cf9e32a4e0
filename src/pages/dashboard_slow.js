// @ts-check
// The slow calls, and the chosen one's waterfall.
'use strict';

/** Held whole, so that it stays on show after the server drops it.
 * @type {SlowCall | undefined} */
let chosenCall;

const pathText = (/** @type {string[]} */ names) => names.join(' \u203a ');
const culpritOf = (/** @type {SlowCall} */ call) => call.calls.find(inner => inner.culprit);
const callKey = (/** @type {SlowCall} */ call) => `${call.tid} ${call.duration_ns} ${call.path}`;

/** @param {Profile} profile */
function drawSlow(profile) {
  /** @type {Table<SlowCall>} */
  const table = {
    columns: [
      {title: 'Call', value: call => pathText(call.path), dress: call =>
        label(pathText(call.path), call.kind == 'span' && tag('span'))},
      {title: 'Took', value: call => call.duration_ns, format: duration},
      {title: 'Usual', value: call => call.usual_ns, format: duration},
      {title: 'Culprit', value: call => culpritOf(call)?.name ?? ''},
      {title: 'Note', value: call => call.note ?? ''},
      {title: 'Ago', value: call => call.age_ns, format: duration}],
    rows: profile.slow.filter(call => matches(...call.path, call.note, culpritOf(call)?.name)),
    empty: `No slow call ${profile.slow.length ? 'matches the filter' : 'in this window'}.`,
    isChosen: call => !!shown && callKey(call) == callKey(shown),
    choose: chooseCall,
  };
  /** @type {SlowCall | undefined} */
  const shown = chosenCall ?? sortedRows(table, view.slow)[0];
  drawTable('slow', table);
  patch(byId('waterfall'),
    ...shown ? waterfall(shown) : [el('h2', {}, 'Waterfall'), empty('No call to explain.')]);
}

/** @param {SlowCall} call */
function chooseCall(call) {
  chosenCall = call;
  draw();
  const culprit = /** @type {?HTMLElement} */ (document.querySelector('.culprit'));
  const list = byId('waterfall').lastElementChild;
  list?.scrollTo(0, (culprit?.offsetTop ?? 0) - list.clientHeight / 2);
}

/** @param {SlowCall} call */
function waterfall(call) {
  const part = (/** @type {number} */ ns) => ratio(ns, call.duration_ns);
  /** @param {?number} ns */
  const time = ns => el('td', {}, ...ns == null ? [] : quantity(duration(ns)));
  const offCpu = call.off_cpu_ns != null;
  /** @type {(selector: string, start: number, ns: number) => HTMLElement} */
  const bar = (selector, start, ns) =>
    el(selector, {style: across(part(start), Math.min(part(ns), 1 - part(start)))});
  /** @param {InnerCall[]} run */
  function timedRow(run) {
    const [{name, depth, culprit}] = run;
    const total = (/** @type {keyof Timing} */ key) => time(sum(run.map(c => Number(c[key]))));
    return el(culprit ? 'tr.culprit' : 'tr', {},
      el('td.text', {style: `padding-left:${16 + 12 * Math.min(depth, 8)}px`},
        label(name, run.length > 1 && tag(`\u00d7${run.length}`))),
      el('td', {}, el('span.track', {}, ...run.flatMap(c =>
        [bar('i.took', c.start_ns, c.duration_ns), bar('i.usual', c.start_ns, c.usual_ns)]))),
      total('duration_ns'), total('usual_ns'), offCpu && total('off_cpu_ns'));
  }
  /** @type {(text: string, ns: number) => HTMLElement} */
  const restRow = (text, ns) =>
    el('tr.aside', {}, el('td.text', {colspan: '2'}, text), time(ns), time(null));

  const titles = ['', '', 'Took', 'Usual', ...offCpu ? ['Off-CPU'] : []];
  return [
    el('h2', {}, el('bdi', {}, call.name), el('small', {},
      `${call.time.replace('T', ' ').replace('Z', ' UTC')} on ${threadName(call.thread)}`),
      threadIds(call)),
    call.note && el('p', {id: 'note'}, call.note),
    el('p', {}, verdict(call)),
    el('div.scroll', {}, el('table', {},
      el('thead', {}, el('tr', {}, ...titles.map(title => el('th', {}, title)))),
      el('tbody', {},
        timedRow([{...call, depth: 0, start_ns: 0, culprit: false}]),
        ...runsOf(call.calls).map(timedRow),
        call.kind != 'span' && restRow('(its own code)', call.self_ns),
        call.omitted_calls > 0 &&
          restRow(`(calls not kept: ${call.omitted_calls})`, call.omitted_ns))))];
}

/** Repeats of a childless call share a row, or a loop would push the culprit out of sight.
 * @param {InnerCall[]} calls */
function runsOf(calls) {
  /** @type {InnerCall[][]} */
  const runs = [];
  calls.forEach((call, i) => {
    const before = calls[i - 1], hasChildren = calls[i + 1]?.depth > call.depth;
    const repeats = before?.name == call.name && before.depth == call.depth;
    if (repeats && !hasChildren && !call.culprit && !before.culprit) runs.at(-1)?.push(call);
    else runs.push([call]);
  });
  return runs;
}

/** @param {SlowCall} call */
function verdict(call) {
  const culprit = culpritOf(call);
  if (call.kind == 'span') return 'A span has no breakdown.';
  if (!culprit)
    return `The time went in its own code${call.omitted_calls ? ' or in calls not kept' : ''}.`;
  return `${culprit.name} took ${duration(culprit.duration_ns)}, ` +
    `where it usually takes ${duration(culprit.usual_ns)}.`;
}
