// @ts-check
// Builds and updates elements. Strings become text nodes, so users' text is never markup.
'use strict';

const byId = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));
const toNodes = (/** @type {Content[]} */ contents) =>
  contents.flatMap(c => !c ? [] : typeof c == 'string' ? new Text(visible(c)) : c);

/** @param {string} selector Such as "td.text".
 * @param {Record<string, string | null | false | (() => void)>} attributes A function is onclick.
 * @param {Content[]} contents */
function el(selector, attributes = {}, ...contents) {
  const [tag, ...classes] = selector.split('.').filter(Boolean);
  const element = document.createElement(tag);
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value == 'function') element.onclick = value;
    else if (value) element.setAttribute(name, value);
  }
  element.append(...toNodes(contents));
  return element;
}

/** Gives `parent` these contents by editing the nodes that it has, so that focus, scrolling and a
 * click in progress survive a refresh.
 * @param {Element} parent @param {Content[]} contents */
function patch(parent, ...contents) {
  const wanted = toNodes(contents), present = [...parent.childNodes];
  present.slice(wanted.length).forEach(node => node.remove());
  wanted.forEach((next, i) => {
    const node = present[i];
    if (!node) parent.append(next);
    else if (node.nodeName != next.nodeName) node.replaceWith(next);
    else if (node instanceof HTMLElement && next instanceof HTMLElement) patchElement(node, next);
    else if (node.nodeValue != next.nodeValue) node.nodeValue = next.nodeValue;
  });
}

/** @param {HTMLElement} element @param {HTMLElement} next */
function patchElement(element, next) {
  for (const name of element.getAttributeNames())
    if (!next.hasAttribute(name)) element.removeAttribute(name);
  for (const {name, value} of next.attributes)
    if (element.getAttribute(name) != value) element.setAttribute(name, value);
  element.onclick = next.onclick;
  patch(element, ...next.childNodes);
}

/** Places an element along its parent, in fractions.
 * @param {number} left @param {number} width */
const across = (left, width) => `left:${100 * left}%;width:${100 * width}%;`;
const empty = (/** @type {string} */ why) => el('p.empty', {}, why);

/** A figure with its unit in small type.
 * @param {string} text */
function quantity(text) {
  const [figure, ...unit] = text.split(' ');
  return [figure, el('small', {}, ['', ...unit].join(' '))];
}

/** One entry of a dl.
 * @param {string} term @param {string} text */
const fact = (term, text, title = '') =>
  el('div', {title}, el('dt', {}, term), el('dd', {}, ...quantity(text)));

/** A name, which is cut short before its tags are.
 * @param {string} name @param {Content[]} tags */
const label = (name, ...tags) => el('span.label', {}, el('bdi', {title: name}, name), ...tags);
const tag = (/** @type {string} */ text, title = '') => el('small.tag', {title}, text);

/** A bar beside a share.
 * @param {number} part @param {string} name @param {Content[]} figure */
const meter = (part, name, figure) => el('span.metered', {},
  el('span.meter', {}, el('i', {style: across(0, part) + tint(name)})), el('span', {}, ...figure));
