// An image's size, from its header: a few kilobytes can decode to gigabytes.

/** @typedef {[width: number, height: number]} Size */

/** The first frame may reach beyond the screen that the header declares. @param {DataView} view @returns {Size | undefined} */
function gif(view) {
  const [flags, short] = [view.getUint8(10), (/** @type {number} */ at) => view.getUint16(at, true)];
  let at = 13 + (flags & 0x80 ? 6 << (flags & 7) : 0);
  for (; view.getUint8(at) === 0x21; at++) {
    for (at += 2; view.getUint8(at); ) at += 1 + view.getUint8(at);
  }
  if (view.getUint8(at) !== 0x2c) return undefined;
  return [Math.max(short(6), short(at + 1) + short(at + 5)), Math.max(short(8), short(at + 3) + short(at + 7))];
}

/** @param {DataView} view @returns {Size | undefined} */
function jpeg(view) {
  for (let at = 2; view.getUint8(at) === 0xff; ) {
    const marker = view.getUint8(at + 1);
    if (marker === 0xff) at++;
    else if (marker >= 0xe0 || [0xc4, 0xcc, 0xdb, 0xdd].includes(marker)) at += 2 + view.getUint16(at + 2);
    else return marker >> 4 === 0xc ? [view.getUint16(at + 7), view.getUint16(at + 5)] : undefined;
  }
  return undefined;
}

/** @type {[signature: RegExp, read: (view: DataView) => Size | undefined][]} */
const formats = [
  [/^\x89PNG.{8}IHDR/s, (view) => [view.getUint32(16), view.getUint32(20)]],
  [/^GIF8[79]a/, gif],
  [/^\xff\xd8/, jpeg],
  [/^RIFF.{4}WEBPVP8 /s, (view) => [view.getUint16(26, true) & 0x3fff, view.getUint16(28, true) & 0x3fff]],
  [/^RIFF.{4}WEBPVP8L/s, (view) => [1 + (view.getUint32(21, true) & 0x3fff), 1 + ((view.getUint32(21, true) >> 14) & 0x3fff)]],
  [/^RIFF.{4}WEBPVP8X/s, (view) => [1 + (view.getUint32(23, true) >>> 8), 1 + (view.getUint32(26, true) >>> 8)]],
  [/^BM/, (view) => (view.getUint32(14, true) >= 40 ? [Math.abs(view.getInt32(18, true)), Math.abs(view.getInt32(22, true))] : undefined)],
];

/** Returns nothing for another format, or a header that is cut short. @param {Uint8Array} bytes */
export function imageSize(bytes) {
  const start = String.fromCharCode(...bytes.subarray(0, 16));
  try {
    return formats.find(([signature]) => signature.test(start))?.[1](new DataView(bytes.buffer, bytes.byteOffset, bytes.length));
  } catch {
    return undefined;
  }
}
