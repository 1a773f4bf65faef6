// What node:fs says of a file.
import { define } from "./errors.ts";
import { constants } from "./fs-arguments.ts";
import type { RawStat } from "./host.ts";

const { S_IFMT, S_IFREG, S_IFDIR, S_IFLNK, S_IFCHR, S_IFBLK, S_IFIFO, S_IFSOCK } = constants;
const kindOf = Symbol("kind");

abstract class Described {
  declare isFile: () => boolean;
  declare isDirectory: () => boolean;
  declare isSymbolicLink: () => boolean;
  abstract [kindOf](): number;
}
const kinds = { File: S_IFREG, Directory: S_IFDIR, SymbolicLink: S_IFLNK, CharacterDevice: S_IFCHR, BlockDevice: S_IFBLK, FIFO: S_IFIFO, Socket: S_IFSOCK };
for (const [name, bits] of Object.entries(kinds)) {
  define(Described.prototype, {
    [`is${name}`](this: Described) {
      return this[kindOf]() === bits;
    },
  });
}

/** A workspace keeps one time for each file, which stands for all four. */
export class Stats extends Described {
  dev = 1;
  mode: number;
  nlink = 1;
  uid = 0;
  gid = 0;
  rdev = 0;
  blksize = 4096;
  ino: number;
  size: number;
  blocks: number;
  atimeMs: number;
  mtimeMs: number;
  ctimeMs: number;
  birthtimeMs: number;
  atime: Date;
  mtime: Date;
  ctime: Date;
  birthtime: Date;

  constructor([mode, size, time, inode]: RawStat) {
    super();
    this.mode = mode;
    this.ino = inode;
    this.size = size;
    this.blocks = Math.ceil(size / 4096) * 8;
    this.atimeMs = this.mtimeMs = this.ctimeMs = this.birthtimeMs = time;
    this.atime = new Date(Math.round(time));
    this.mtime = new Date(Math.round(time));
    this.ctime = new Date(Math.round(time));
    this.birthtime = new Date(Math.round(time));
  }

  [kindOf](): number {
    return this.mode & S_IFMT;
  }
}

export class Dirent extends Described {
  name: string;
  parentPath: string;
  path: string;
  #kind: number;

  constructor(name: string, kind: number, parent: string) {
    super();
    this.name = name;
    this.parentPath = this.path = parent;
    this.#kind = kind;
  }

  [kindOf](): number {
    return this.#kind;
  }
}
