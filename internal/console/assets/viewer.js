// A file of any size, a page at a time. HTML and SVG are text like any other, and an image is only pixels on a canvas.
import { download, readStart, workspacePath } from "./api.js";
import { decode, escape, hex } from "./bytes.js";
import { block, fill, h, plain } from "./dom.js";
import { count, size } from "./format.js";
import { icon } from "./icons.js";
import { imageSize } from "./pixels.js";
import { button, empty } from "./widgets.js";

const [textPageBytes, textPageLines, hexPageBytes] = [64 << 10, 2000, 1 << 10];
const [maxImageBytes, maxImagePixels, maxImageSide] = [16 << 20, 50e6, 2400];
// A download passes through the browser's memory.
const maxDownloadBytes = 1 << 30;

/** @param {string} workspace @param {Berth.Stat} file */
const pathOf = (workspace, file) => `${workspacePath(workspace)}/files/${escape(file.path).replace(/^\//, "%2F")}`;

/** @param {string} workspace @param {Berth.Stat} file */
export function fileActions(workspace, file) {
  const save = () => download(pathOf(workspace, file), { query: { revision: String(file.revision) } }, plain(file.path.split("/").pop() ?? ""));
  return [h("span", "muted", size(file.size)), file.size > maxDownloadBytes ? h("span", "muted", "· berth read downloads it") : button([icon("download"), "Download"], save)];
}

/** @param {Uint8Array} bytes @param {number} offset */
function hexPage(bytes, offset) {
  const rows = [];
  for (let at = 0; at < bytes.length; at += 16) {
    const row = [...bytes.subarray(at, at + 16)];
    const letters = row.map((byte) => (byte >= 32 && byte < 127 ? String.fromCharCode(byte) : "·")).join("");
    rows.push(h("div", { class: "line", "data-number": hex(offset + at, 8) }, h("span", "", row.map((byte) => hex(byte, 2)).join(" ").padEnd(50), h("span", "muted", letters))));
  }
  return h("div", { class: "code hex", tabindex: 0 }, rows);
}

/** Returns how much of the bytes makes a page: whole lines, or failing that whole characters. @param {Uint8Array} bytes @param {boolean} last */
function pageLength(bytes, last) {
  let [end, lines] = [0, 0];
  for (let next; lines < textPageLines && (next = bytes.indexOf(10, end)) >= 0; lines++) end = next + 1;
  if (last && lines < textPageLines) return bytes.length;
  if (end) return end;
  for (end = bytes.length - 1; end > bytes.length - 4 && bytes[end] >> 6 === 2; ) end--;
  return end;
}

/** @param {Uint8Array} bytes @param {number | undefined} first The number of its first line, if that is known. */
function textPage(bytes, first) {
  const lines = decode(bytes).replace(/\n$/, "").split("\n");
  return h("div", "code", lines.map((line, i) => h("div", { class: "line", "data-number": first && first + i }, h("span", "", block(line)))));
}

/** @param {Uint8Array<ArrayBuffer>} bytes @param {string} name */
async function picture(bytes, name) {
  const [width, height] = imageSize(bytes) ?? [];
  if (!width || !height) return undefined;
  if (width * height > maxImagePixels) return empty("file", "This image is too large to show", h("p", "", `It has ${width} × ${height} pixels. Download it instead.`));
  const bitmap = await createImageBitmap(new Blob([bytes])).catch(() => undefined);
  if (!bitmap) return undefined;
  const scale = Math.min(1, maxImageSide / Math.max(bitmap.width, bitmap.height));
  const canvas = h("canvas", { role: "img", "aria-label": name, width: Math.ceil(bitmap.width * scale), height: Math.ceil(bitmap.height * scale) });
  canvas.getContext("2d")?.drawImage(bitmap, 0, 0, canvas.width, canvas.height);
  const element = h("figure", "picture", canvas, h("figcaption", "muted", `${bitmap.width} × ${bitmap.height}`));
  bitmap.close();
  return element;
}

/** @typedef {{offset: number, line?: number}} Place */

/** @param {AbortSignal} signal @param {string} workspace @param {Berth.Stat} file */
export async function fileViewer(signal, workspace, file) {
  if (!file.size) return empty("file", "This file is empty");
  const read = async (/** @type {number} */ offset, /** @type {number} */ length) =>
    (await readStart(pathOf(workspace, file), { query: { revision: String(file.revision) }, headers: { Range: `bytes=${offset}-${offset + length - 1}` }, signal }, length)).bytes;
  const image = /\.(png|jpe?g|gif|webp|bmp)$/i.test(file.path) && file.size <= maxImageBytes && (await picture(await read(0, file.size), file.path));
  if (image) return image;

  const start = await read(0, textPageBytes);
  const binary = start.includes(0);
  const pageBytes = binary ? hexPageBytes : textPageBytes;
  const [content, position] = [h("div"), h("span", { class: "muted", role: "status" })];
  /** The pages that led here, and then the next. @type {Place[]} */
  let trail = [];

  /** @param {Place[]} places The last is shown. @param {number} end */
  async function show(places, end = file.size) {
    const { offset, line } = places[places.length - 1];
    const fetched = offset ? await read(offset, Math.min(pageBytes, end - offset)) : start.subarray(0, pageBytes);
    const bytes = binary ? fetched : fetched.subarray(0, pageLength(fetched, offset + fetched.length >= end));
    const next = offset + bytes.length;
    trail = [...places, { offset: next, line: line && line + bytes.filter((byte) => byte === 10).length }];
    fill(content, binary ? hexPage(bytes, offset) : textPage(bytes, line));
    fill(position, `${binary ? "Binary: bytes" : "Bytes"} ${count(offset)} to ${count(next)} of ${count(file.size)}`);
    buttons.forEach((element, i) => (element.ariaDisabled = String(i < 2 ? offset === 0 : next >= file.size)));
  }

  /** Shows the page that ends at an offset. Its lines have no numbers, since that would take reading all before it. @param {number} end */
  async function showBefore(end) {
    let offset = Math.max(0, end - pageBytes);
    if (binary) offset = Math.ceil(offset / 16) * 16;
    else {
      const bytes = await read(offset, end - offset);
      const starts = [...bytes.subarray(0, -1).keys()].filter((i) => bytes[i] === 10).map((i) => offset + i + 1);
      offset = [...(offset ? [] : [0]), ...starts].slice(1 - textPageLines)[0] ?? offset;
    }
    await show([{ offset, line: offset ? undefined : 1 }], end);
  }

  const first = () => show([{ offset: 0, line: 1 }]);
  const buttons = [
    button("Start", first),
    button("Previous", () => (trail.length > 2 ? show(trail.slice(0, -2)) : trail[0].offset && showBefore(trail[0].offset))),
    button("Next", () => trail[trail.length - 1].offset < file.size && show(trail)),
    button("End", () => showBefore(file.size)),
  ];
  await first();
  return [(binary || trail[1].offset < file.size) && h("div", "pager", position, h("div", "actions", buttons)), content];
}
