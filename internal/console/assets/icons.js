import { svg } from "./dom.js";

const ring = "M21 12a9 9 0 1 1-18 0 9 9 0 0 1 18 0";
const paths = {
  alert: `${ring}M12 8v5m0 3h.01`,
  check: "m6 12.5 4 4 8-9",
  chevron: "m9 6 6 6-6 6",
  clock: `${ring}M12 7v5l3 2`,
  cross: "m7 7 10 10M17 7 7 17",
  dir: "M3 7a2 2 0 0 1 2-2h4l2 2.5h8a2 2 0 0 1 2 2V17a2 2 0 0 1-2 2H5a2 2 0 0 1-2-2z",
  download: "M12 4v11m-4-4 4 4 4-4M5 20h14",
  edit: "m5 19 1-4L16 5l3 3L9 18z",
  file: "M6 5a2 2 0 0 1 2-2h6l5 5v11a2 2 0 0 1-2 2H8a2 2 0 0 1-2-2zm8-2v5h5",
  fleet: "M3 12h4l3-8 4 16 3-8h4",
  fork: "M8 5a2 2 0 1 1-4 0 2 2 0 0 1 4 0m12 0a2 2 0 1 1-4 0 2 2 0 0 1 4 0m-6 14a2 2 0 1 1-4 0 2 2 0 0 1 4 0M6 7v2a3 3 0 0 0 3 3h6a3 3 0 0 0 3-3V7m-6 5v5",
  leave: "M10 4H6a2 2 0 0 0-2 2v12a2 2 0 0 0 2 2h4m6-12 4 4-4 4m4-4H10",
  plus: "M12 5v14M5 12h14",
  prompt: "m5 7 5 5-5 5m8 0h6",
  shield: "M12 3 5 6v6c0 4 3 7.5 7 9 4-1.5 7-5 7-9V6zm-3 9 2 2 4-4",
  stop: "M7 7h10v10H7z",
  symlink: "M5 19v-4a5 5 0 0 1 5-5h9m-4-4 4 4-4 4",
  theme: `${ring}M12 3v18m0-13 6.5-2M12 12l8.5-2.5M12 16l8.5-2.5`,
  undo: "M9 5 4 10l5 5m-5-5h10a5 5 0 0 1 0 10h-2",
  workspaces: "m12 3 9 5-9 5-9-5zm-9 9.5 9 5 9-5M3 17l9 5 9-5",
};

/** @typedef {keyof typeof paths} Icon */

/** @param {Icon} name */
export const icon = (name) => svg("svg", { class: `icon icon-${name}`, viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: paths[name] }));
