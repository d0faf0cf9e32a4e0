// @ts-check
// The flame graph of call paths, outermost at the top.
'use strict';

const FRAME_PX = 24;
const NARROWEST_FRAME = 0.002;

const sectionOf = (/** @type {Frame} */ {name}) => sectionKey({kind: 'section', name});

/** Frames by key. Recursion is folded onto the outer path, so children's totals can exceed their
 * parent's: a frame is sized by the self times below it.
 * @param {Path[]} paths */
function buildFrames(paths) {
  /** @type {Map<string, Frame>} */
  const frames = new Map([['[]', {name: 'all', key: '[]', ns: 0, children: []}]]);
  /** @param {string[]} path @returns {Frame} */
  function frameAt(path) {
    const key = JSON.stringify(path);
    let frame = frames.get(key);
    if (!frame) {
      const parent = frameAt(path.slice(0, -1));
      frame = {name: path[path.length - 1], key, ns: 0, parent, children: []};
      parent.children.push(frame);
      frames.set(key, frame);
    }
    return frame;
  }
  for (const figures of paths) {
    frameAt(figures.path).figures = figures;
    for (const frame of lineage(frameAt(figures.path))) frame.ns += figures.self_ns;
  }
  // In order of name, boxes keep their places between refreshes.
  frames.forEach(frame => frame.children.sort((a, b) => a.name < b.name ? -1 : 1));
  return frames;
}

/** The frames from the root to this one.
 * @param {Frame} frame */
function lineage(frame) {
  const line = [frame];
  while (line[0].parent) line.unshift(line[0].parent);
  return line;
}

/** Children too narrow to draw share one box, or their time would pass for the parent's own.
 * @param {Frame} frame @param {number} least_ns @returns {Frame[]} */
function wideChildren({key, children}, least_ns) {
  const narrow = children.filter(child => child.ns <= least_ns);
  const rest = {name: `(${narrow.length} more)`, key, ns: sum(narrow.map(c => c.ns)), children: []};
  return [...children, rest].filter(child => child.ns > least_ns);
}

/** @param {Frame | undefined} frame */
function zoomTo(frame) {
  if (frame) change({zoom: frame.key, section: frame.parent ? sectionOf(frame) : view.section});
}

/** @param {Profile} profile */
function drawFlame(profile) {
  const frames = buildFrames(profile.paths), root = /** @type {Frame} */ (frames.get('[]'));
  const zoomed = frames.get(view.zoom) ?? root, above = lineage(zoomed).slice(0, -1);
  const boxes = above.map((frame, depth) => flameBox(frame, root, across(0, 1), depth, true));
  let deepest = 0;
  /** @param {Frame} frame @param {number} left @param {number} width @param {number} depth */
  function place(frame, left, width, depth) {
    const muted = !frame.parent || !matches(frame.name);
    boxes.push(flameBox(frame, root, across(left, width), depth, muted));
    deepest = Math.max(deepest, depth);
    for (const child of wideChildren(frame, zoomed.ns * NARROWEST_FRAME)) {
      place(child, left, child.ns / zoomed.ns, depth + 1);
      left += child.ns / zoomed.ns;
    }
  }
  place(zoomed, 0, 1, above.length);

  patch(byId('flame'), root.ns ?
    el('div', {style: `height:${(deepest + 1) * FRAME_PX}px`}, ...boxes) : empty(NO_CALLS));
  patch(byId('flame-caption'), zoomed == root ? 'click a box to zoom' : frameText(zoomed, root));
  byId('flame').onkeydown = event => stepFrame(event, zoomed, root);
}

/** @param {Frame} frame @param {Frame} root */
function frameText({name, ns, figures}, root) {
  const text = `${name}: ${duration(ns)}, ${percent(ratio(ns, root.ns))} of all`;
  return !figures ? text : `${text}; self ${duration(figures.self_ns)}, ` +
    `${callCount(figures.calls)}, p99 ${duration(figures.p99_ns)}`;
}

/** @param {Frame} frame @param {Frame} root @param {string} place @param {number} depth
 * @param {boolean} muted */
function flameBox(frame, root, place, depth, muted) {
  const chosen = view.section == sectionOf(frame);
  return el('div.box' + (muted ? '.muted' : chosen ? '.chosen' : ''), {
    style: `${place}top:${depth * FRAME_PX}px;${tint(frame.name)}`,
    title: frameText(frame, root), click: () => zoomTo(frame),
  }, el('bdi', {}, frame.name), el('small', {}, ' ' + duration(frame.ns)));
}

/** @param {KeyboardEvent} event @param {Frame} zoomed @param {Frame} root */
function stepFrame(event, zoomed, root) {
  const siblings = zoomed.parent?.children ?? [], at = siblings.indexOf(zoomed);
  const targets = new Map(Object.entries({
    ArrowUp: zoomed.parent, ArrowDown: [...zoomed.children].sort((a, b) => b.ns - a.ns)[0],
    ArrowLeft: siblings[at - 1], ArrowRight: siblings[at + 1], Escape: root}));
  if (event.altKey || !targets.has(event.key)) return;
  event.preventDefault();
  zoomTo(targets.get(event.key));
}
