// @ts-check
// The tables of threads, and of the sections that they have open.
'use strict';

const LONG_OPEN_NS = 1e9;

const threadName = (/** @type {string} */ name) => name || '(unnamed)';
/** @param {{pid: number, tid: number}} thread */
const threadIds = ({pid, tid}) => el('small', {}, `${pid}/${tid}`);

/** @param {Profile} profile */
function drawActive(profile) {
  /** @param {ActiveThread} t */
  const age = t => t.sections.find(s => s.age_ns != null)?.age_ns ?? null;
  /** @param {ActiveThread} t */
  function stack(t) {
    const names = t.sections.map(s => s.age_ns ? `${s.name} (${duration(s.age_ns)})` : s.name);
    if (t.depth > names.length) names.splice(names.length / 2, 0, `${t.depth - names.length} more`);
    return pathText(names);
  }
  drawTable('active', {
    columns: [
      {title: 'Thread', value: t => threadName(t.thread)},
      {title: 'pid/tid', value: t => t.tid, format: String, dress: threadIds},
      {title: 'Inside', value: stack, dress: t => stack(t)},
      {title: 'Open for', value: age, format: duration,
        dress: (t, plain) => el(Number(age(t)) > LONG_OPEN_NS ? 'b.old' : 'span', {}, ...plain)}],
    rows: profile.active,
    empty: 'No thread is inside a section.',
  });
}

/** @param {Profile} profile */
function drawThreads(profile) {
  const busy = (/** @type {Thread} */ t) => ratio(t.busy_ns, t.busy_ns + t.unaccounted_ns);
  drawTable('threads', {
    columns: [
      {title: 'Thread', value: t => t.name, dress: t => label(threadName(t.name),
        !t.alive && tag('ended'),
        t.earlier_threads > 0 && tag(`+${t.earlier_threads}`, 'Includes this many ended threads'))},
      {title: 'pid/tid', value: t => t.tid, format: String, dress: threadIds},
      {title: 'In sections', value: busy, format: percent,
        dress: (t, plain) => meter(busy(t), '', plain)},
      {title: 'Calls', value: t => t.calls, format: count},
      {title: 'Busiest', value: t => t.busiest ?? ''}],
    rows: profile.threads,
    empty: 'No thread has run a probe.',
  });
}
