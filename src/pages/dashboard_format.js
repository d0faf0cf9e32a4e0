// @ts-check
// Figures and names as text.
'use strict';

/** @typedef {[size: number, suffix: string][]} Units */
/** @type {Units} */
const TIME_UNITS = [[1, ' ns'], [1e3, ' \u00b5s'], [1e6, ' ms'], [1e9, ' s'], [6e10, ' min'],
  [36e11, ' h'], [864e11, ' d']];
/** @type {Units} */
const COUNT_UNITS = [[1, ''], [1e3, ' k'], [1e6, ' M'], [1e9, ' G'], [1e12, ' T']];

/** Three digits in the largest unit that fits.
 * @param {number} value @param {Units} units */
function scaled(value, units) {
  const [size, suffix] = units.filter(([size]) => size <= +value.toPrecision(3)).pop() ?? units[0];
  const digits = (value / size).toPrecision(3);
  return (size > 1 ? digits : +digits) + suffix;
}

const duration = (/** @type {number} */ ns) => scaled(ns, TIME_UNITS);
const count = (/** @type {number} */ n) => scaled(n, COUNT_UNITS);
const callCount = (/** @type {number} */ n) => count(n) + (n == 1 ? ' call' : ' calls');
const percent = (/** @type {number} */ part) => (100 * part).toFixed(1) + ' %';
const ratio = (/** @type {number} */ a, /** @type {number} */ b) => b ? a / b : 0;
const sum = (/** @type {number[]} */ values) => values.reduce((a, b) => a + b, 0);

/** Spells out characters that would be invisible, or would reorder the text around them.
 * @param {string} text */
function visible(text) {
  return text.replace(/[\p{Cc}\p{Bidi_Control}]/gu, c => {
    const code = c.charCodeAt(0);
    return (code < 256 ? '\\x' : '\\u') + code.toString(16).padStart(code < 256 ? 2 : 4, '0');
  });
}

/** A name keeps its colour everywhere.
 * @param {string} name */
function tint(name) {
  const hash = [...name].reduce((hash, c) => (hash * 31 + c.charCodeAt(0)) % 9973, 0);
  return `--hue:${6 + hash % 42};`;
}
