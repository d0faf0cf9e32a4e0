// @ts-check
// Polls the json page, and draws everything from the latest profile and the user's choices.
'use strict';

const WINDOWS = ['', '1s', '5s', '30s', '1m', '5m', '30m', '1h', '5h', '24h'];
const POLL_MS = 1000;
const TIMEOUT_MS = 10000;
const NO_CALLS = 'No section has ended in this window.';

/** The user's choices, which the URL's fragment mirrors. A table's id holds its order. */
const view = {last: '', filter: '', section: '', zoom: '',
  sections: '-Share', slow: '-Took', active: '-Open for', threads: 'Thread'};
/** @type {Profile | undefined} */
let latest;
let failure = '', paused = false, nextPoll = 0, request = new AbortController();

/** @param {(string | null | undefined)[]} texts */
const matches = (...texts) =>
  texts.some(text => visible(text ?? '').toLowerCase().includes(view.filter.toLowerCase()));

/** @param {Partial<typeof view>} choices */
function change(choices) {
  Object.assign(view, choices);
  draw();
  if ('last' in choices) poll();
  history.replaceState(null, '', '#' + new URLSearchParams(view));
}

/** @param {AbortSignal} signal @returns {Promise<Profile>} */
async function fetchProfile(signal) {
  const url = new URL('json', location.href);
  if (view.last) url.searchParams.set('last', view.last);
  url.username = url.password = ''; // fetch refuses them, and the browser remembers them anyway
  const unreachable = () => { throw Error('The server does not answer.'); };
  const response = await fetch(url, {signal, cache: 'no-store'}).catch(unreachable);
  const text = await response.text().catch(unreachable);
  if (!response.ok) throw Error(`The server answers ${response.status}: ${text.trim()}`);
  const profile = JSON.parse(text);
  if (profile.schema != 1) throw Error('The server has changed version: reload this page.');
  return profile;
}

function stopPolling() {
  clearTimeout(nextPoll);
  request.abort();
  request = new AbortController();
}

async function poll() {
  stopPolling();
  const mine = request, began = performance.now();
  setTimeout(() => mine.abort(), TIMEOUT_MS);
  const answer = await fetchProfile(mine.signal).catch(error => `${error.message}`);
  if (mine != request) return;

  failure = typeof answer == 'string' ? answer : '';
  if (typeof answer != 'string') latest = answer;
  // A large profile is polled less often, to spare the server.
  const wait = failure ? POLL_MS : Math.max(POLL_MS, 10 * (performance.now() - began));
  if (!paused && !document.hidden) nextPoll = setTimeout(poll, Math.min(wait, TIMEOUT_MS));
  draw();
}

function draw() {
  drawControls();
  drawAlerts();
  if (!latest) return;
  byId('summary').parentElement?.removeAttribute('hidden');
  if (!view.section && latest.sections.length)
    view.section = sectionKey(latest.sections.reduce((a, b) => b.self_ns > a.self_ns ? b : a));
  for (const drawPart of
    [drawSummary, drawSections, drawLatency, drawFlame, drawSlow, drawActive, drawThreads])
    drawPart(latest);
}

function drawControls() {
  document.body.className = failure ? 'failed' : latest && !paused ? 'live' : '';
  patch(byId('status'), paused ? 'Paused' : failure ? 'Retrying' : latest ? 'Live' : 'Connecting');
  patch(byId('pause'), paused ? 'Resume' : 'Pause');
  patch(byId('windows'), ...WINDOWS.map(last => el('button',
    {'aria-pressed': `${last == view.last}`, click: () => change({last})}, last || 'Since start')));
}

function drawAlerts() {
  const stale = latest ? ` These figures are from ${latest.time.slice(11, 19)} UTC.` : '';
  patch(byId('alerts'), failure && el('p.failure', {role: 'alert'}, failure + stale),
    ...(latest?.warnings ?? []).map(warning => el('p', {}, warning)));
}

/** @param {Profile} profile */
function drawSummary(profile) {
  const {clock, threads, window_ns} = profile;
  patch(byId('summary'),
    fact('Window covers', duration(window_ns)),
    fact('Calls a second', count(ratio(1e9 * sum(profile.sections.map(s => s.calls)), window_ns))),
    fact('Live threads', count(threads.filter(t => t.alive).length)),
    fact('Probes', profile.enabled ? percent(ratio(profile.probe_ns, wholeTime(profile))) : 'off'),
    fact(`Section cost (${clock.source})`, duration(clock.section_cost_ns), clock.reason),
    fact(`Uptime (pid ${profile.pid})`, duration(profile.uptime_ns)));
}

function togglePause() {
  paused = !paused;
  if (paused) stopPolling();
  else poll();
  draw();
}

function start() {
  const saved = new URLSearchParams(location.hash.slice(1));
  for (const key of /** @type {(keyof view)[]} */ (Object.keys(view)))
    view[key] = saved.get(key) ?? view[key];

  const filter = /** @type {HTMLInputElement} */ (byId('filter'));
  filter.value = view.filter;
  filter.oninput = () => change({filter: filter.value});
  byId('pause').onclick = togglePause;
  byId('sections').onkeydown = byId('slow').onkeydown = stepRow;
  document.onvisibilitychange = () => paused || document.hidden || poll();
  document.onkeydown = event => {
    if (event.key != '/' || event.target == filter) return;
    event.preventDefault();
    filter.select();
  };
  draw();
  poll();
}

start();
