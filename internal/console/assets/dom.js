// Every string reaches the page through this module: as text, with what a screen would hide or reorder spelled out.
import { hex, strayByte } from "./bytes.js";

// A joiner or a variation selector is part of an emoji, but only in its place.
const inEmoji = String.raw`(?<=\p{ExtPict})\uFE0F|(?<=[\p{ExtPict}\p{Emoji_Modifier}]\uFE0F?)\u200D(?=\p{ExtPict})`;
const hidden = String.raw`[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]`;
const hiddenInLine = new RegExp(`((?:(?!${inEmoji})${hidden}){1,16})`, "gu");
const hiddenInBlock = new RegExp(`((?:(?![\t\n]|${inEmoji})${hidden}){1,16})`, "gu");

/** @type {Record<string, string>} */
const names = { "\n": "\\n", "\r": "\\r", "\t": "\\t", "\x1b": "\\e" };

/** @param {string} run */
const spell = (run) =>
  Array.from(run, (c) => {
    const code = strayByte(c) ?? c.codePointAt(0) ?? 0;
    return names[c] ?? (code < 0x80 || strayByte(c) ? `\\x${hex(code, 2)}` : `\\u{${hex(code, 4)}}`);
  }).join("");

/** @param {string} text @param {RegExp} pattern */
function marked(text, pattern) {
  const fragment = new DocumentFragment();
  text.split(pattern).forEach((part, i) => {
    if (i % 2) fragment.append(Object.assign(document.createElement("span"), { className: "escape", textContent: spell(part) }));
    else if (part) fragment.append(part);
  });
  return fragment;
}

/** Returns text for where no element can go, such as a title. @param {string} text */
export const plain = (text) => text.replace(hiddenInLine, spell);

/** Returns text that keeps its tabs and line breaks. @param {string} text */
export const block = (text) => marked(text, hiddenInBlock);

/** @typedef {Node | string | false | null | undefined} Leaf */
/** @typedef {Leaf | Leaf[]} Child */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: any) => void)>} Attributes */

/** @template {Element} E @param {E} element @param {Child[]} children */
export function add(element, ...children) {
  for (const child of children.flat()) {
    if (child) element.append(typeof child === "string" ? marked(child, hiddenInLine) : child);
  }
  return element;
}

/** @template {Element} E @param {E} element @param {Child[]} children */
export function fill(element, ...children) {
  element.replaceChildren();
  return add(element, ...children);
}

/** A function among the attributes listens for the event of its name. @template {Element} E @param {E} element @param {Attributes} attributes */
function set(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== undefined && value !== false) element.setAttribute(name, value === true ? "" : plain(String(value)));
  }
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Attributes} attributes A string is the classes.
 * @param {Child[]} children
 */
export const h = (tag, attributes = {}, ...children) =>
  add(set(document.createElement(tag), typeof attributes === "string" ? { class: attributes || undefined } : attributes), ...children);

/** @template {keyof SVGElementTagNameMap} Tag @param {Tag} tag @param {Attributes} attributes @param {Child[]} children */
export const svg = (tag, attributes, ...children) => add(set(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes), ...children);

/** Gives a parent these children. It moves only those that are out of place, since a move drops the focus. @param {Element} parent @param {Element[]} children */
export function arrange(parent, children) {
  const wanted = new Set(children);
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  let next = parent.firstElementChild;
  for (const child of children) {
    if (child === next) next = child.nextElementSibling;
    else parent.insertBefore(child, next);
  }
}

/** Fills an element unless it would look the same, and keeps the focus on the link that had it. @param {Element} element @param {Child[]} children */
export function refresh(element, ...children) {
  const fresh = add(/** @type {Element} */ (element.cloneNode()), ...children);
  if (fresh.isEqualNode(element)) return;
  const focused = element.contains(document.activeElement) && document.activeElement?.getAttribute("href");
  element.replaceChildren(...fresh.childNodes);
  if (focused) [...element.querySelectorAll("a")].find((link) => link.getAttribute("href") === focused)?.focus({ preventScroll: true });
}
