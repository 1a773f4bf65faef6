// Breaks the entries of an inspected object into lines, where Node would.

export interface Shape {
  /** What stands first, such as an error's trace. */
  head?: string;
  open: string;
  /** Is set for an array, whose elements may stand in columns. */
  list?: ArrayLike<unknown>;
}

interface Room {
  breakLength: number;
  compact: number | boolean;
  maxArrayLength: number | null;
  indent: number;
  /** How many levels of objects lie within. */
  nesting: number;
}

const wide = /[\u1100-\u115f\u2e80-\u303e\u3040-\ua4cf\uac00-\ud7a3\uf900-\ufaff\ufe30-\ufe6f\uff01-\uff60\uffe0-\uffe6\p{Emoji_Presentation}]/u;

/** Returns how many columns of a terminal a text takes. */
export function width(text: string): number {
  if (!/[^ -~]/.test(text)) return text.length;
  let columns = 0;
  for (const character of text) columns += /[\p{Cc}\p{Cf}\p{Mn}\p{Me}]/u.test(character) ? 0 : wide.test(character) ? 2 : 1;
  return columns;
}

/** Puts short elements in rows that make a rough square. It returns the entries themselves if they are unfit for that. */
function inRows(entries: string[], list: ArrayLike<unknown>, room: Room): string[] {
  const separator = ", ".length;
  const count = entries.length > (room.maxArrayLength ?? Infinity) ? entries.length - 1 : entries.length;
  const widths = entries.slice(0, count).map(width);
  const total = widths.reduce((sum, each) => sum + each + separator, 0);
  const widest = widths.reduce((most, each) => Math.max(most, each), 0);
  const cell = widest + separator;
  if (cell * 3 + room.indent >= room.breakLength || (total / cell <= 5 && widest > 6)) return entries;
  // A character is about two and a half times as high as wide. Uneven entries get more columns.
  const effective = Math.max(cell - 3 - Math.sqrt(cell - total / entries.length), 1);
  const square = Math.round(Math.sqrt(2.5 * effective * count) / effective);
  const columns = Math.min(square, Math.floor((room.breakLength - room.indent) / cell), Number(room.compact) * 4, 15);
  if (columns <= 1) return entries;
  const columnWidths: number[] = [];
  widths.forEach((each, n) => (columnWidths[n % columns] = Math.max(columnWidths[n % columns] ?? 0, each)));
  const numeric = entries.every((_, n) => typeof list[n] === "number" || typeof list[n] === "bigint");
  const rows = [];
  for (let start = 0; start < count; start += columns) {
    const cells = entries.slice(start, Math.min(start + columns, count)).map((entry, n, row) => {
      const padding = " ".repeat(columnWidths[n] - widths[start + n]);
      if (n === row.length - 1) return numeric ? padding + entry : entry;
      return numeric ? `${padding}${entry}, ` : `${entry}, ${padding}`;
    });
    rows.push(cells.join(""));
  }
  return [...rows, ...entries.slice(count)];
}

export function arrange({ head = "", open, list }: Shape, entries: string[], room: Room): string {
  const close = list ? "]" : "}";
  const start = head ? `${head} ${open}` : open;
  const lines = list && entries.length > 6 && typeof room.compact === "number" ? inRows(entries, list, room) : entries;
  if (lines.length === entries.length && (room.compact === true || room.nesting < Number(room.compact))) {
    const needed = entries.reduce((sum, entry) => sum + entry.length + 2, room.indent + open.length + head.length + 10);
    const line = `${start} ${entries.join(", ")} ${close}`;
    if (needed <= room.breakLength && !line.includes("\n")) return line;
  }
  const newline = "\n" + " ".repeat(room.indent);
  return `${start}${newline}  ${lines.join(`,${newline}  `)}${newline}${close}`;
}
