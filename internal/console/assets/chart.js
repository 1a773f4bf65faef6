// A chart over time, whose steps can be read by pointer or by the arrow keys.
import { fill, h, svg } from "./dom.js";
import { clock } from "./format.js";

/** @typedef {{name: string, values: (number | undefined)[], highs?: (number | undefined)[]}} Series Highs are drawn as a band above the values. */
/** @typedef {{start: number, step: number, series: Series[]}} Data */
/** @typedef {{ticks: number[], at: (value: number) => number}} Scale At gives a share of the height. */

const [height, left, right, top, bottom] = [190, 52, 12, 10, 24];

/** @param {number} most @returns {Scale} */
function linear(most) {
  const power = 10 ** Math.max(0, Math.floor(Math.log10(most / 4)));
  const gap = power * ([1, 2, 5].find((factor) => 4 * factor * power >= most) ?? 10);
  const gaps = Math.max(2, Math.ceil(most / gap));
  return { ticks: Array.from({ length: gaps + 1 }, (_, i) => i * gap), at: (value) => value / (gaps * gap) };
}

/** @param {number[]} values @returns {Scale} */
function logarithmic(values) {
  const low = Math.max(-1, Math.floor(Math.log10(Math.min(...values, 1))));
  const high = Math.ceil(Math.log10(Math.max(...values, 100)));
  return { ticks: Array.from({ length: high - low + 1 }, (_, i) => 10 ** (low + i)), at: (value) => Math.max(0, Math.log10(value) - low) / (high - low) };
}

/** @typedef {{x: (step: number) => number, y: (value: number) => number, slot: number}} Frame */

/** @param {Series[]} series @param {number} count How many of them. @param {number} step */
const stacked = (series, count, step) => series.slice(0, count).reduce((sum, { values }) => sum + (values[step] ?? 0), 0);

/** @param {Series[]} series @param {Frame} frame */
function bars(series, { x, y, slot }) {
  const width = Math.max(1, slot - Math.min(3, slot / 4));
  return series.map(({ name, values }, n) => svg("path", {
    "data-series": name, class: "bars",
    d: values.map((value, i) => (value ? `M${x(i) - width / 2} ${y(stacked(series, n, i))}V${y(stacked(series, n + 1, i))}h${width}V${y(stacked(series, n, i))}z` : "")).join(""),
  }));
}

/** @param {Series[]} series @param {Frame} frame */
function areas(series, { x, y, slot }) {
  return series.filter(({ values }) => values.some(Boolean)).map(({ name, values }) => {
    const outline = values.flatMap((value, i) => [-slot / 2, slot / 2].map((side) => `${x(i) + side} ${y(value ?? 0)}`)).join("L");
    return svg("g", { "data-series": name }, svg("path", { class: "band", d: `M${outline}V${y(0)}H${left}z` }), svg("path", { class: "line", d: `M${outline}` }));
  });
}

/** A step without a value breaks a line. @param {Series[]} series @param {Frame} frame */
function lines(series, { x, y }) {
  return series.map(({ name, values, highs = values }) => {
    /** @type {number[][]} */
    const runs = [];
    values.forEach((value, i) => {
      if (value !== undefined && values[i - 1] === undefined) runs.push([]);
      if (value !== undefined) runs.at(-1)?.push(i);
    });
    const points = (/** @type {number[]} */ run, /** @type {Series["values"]} */ of) => run.map((i) => `${x(i)} ${y(of[i] ?? 0)}`).join("L");
    return svg("g", { "data-series": name },
      svg("path", { class: "band", d: runs.map((run) => `M${points(run, values)}L${points(run.toReversed(), highs)}z`).join("") }),
      svg("path", { class: "line", d: runs.map((run) => `M${points(run, values)}`).join("") }),
      runs.filter((run) => run.length === 1).map(([i]) => svg("circle", { cx: x(i), cy: y(values[i] ?? 0), r: 2.5 })));
  });
}

/** @param {AbortSignal} signal @param {{label: string, kind: "bars" | "areas" | "lines", format: (value: number) => string, nothing: string}} options */
export function chart(signal, { label, kind, format, nothing }) {
  const picture = svg("svg", { height, "aria-hidden": "true" });
  const tip = h("div", { class: "tip", role: "status" });
  const element = h("div", { class: "chart", tabindex: 0, role: "group", "aria-label": `${label}. The arrow keys read each step.` }, picture, tip);
  /** @type {Data | undefined} */
  let data;
  /** @type {number | undefined} */
  let chosen;
  const steps = () => data?.series[0].values.length ?? 1;
  const slotWidth = () => (element.clientWidth - left - right) / steps();

  /** @param {Data} data @param {number} step @param {number} at */
  function showTip({ start, step: length, series }, step, at) {
    fill(tip, h("b", "", clock(start + step * length)), series.map(({ name, values, highs }) => {
      const [value, high] = [values[step], highs?.[step]];
      return h("div", "", h("span", { class: "tag", "data-series": name }, name), h("span", "", value === undefined ? "–" : format(value), high !== undefined && ` · ${format(high)}`));
    }));
    tip.style.left = `${Math.max(0, at > element.clientWidth / 2 ? at - tip.offsetWidth - 12 : at + 12)}px`;
  }

  function draw() {
    if (!data || !element.clientWidth) return;
    const { start, step, series } = data;
    const known = series.flatMap(({ values, highs = [] }) => [...values, ...highs]).filter((value) => value !== undefined);
    const scale = kind === "lines" ? logarithmic(known) : linear(Math.max(0, ...(kind === "bars" ? series[0].values.map((_, i) => stacked(series, series.length, i)) : known)));
    const [slot, end] = [slotWidth(), element.clientWidth - right];
    /** @type {Frame} */
    const frame = { slot, x: (i) => left + (i + 0.5) * slot, y: (value) => height - bottom - scale.at(value) * (height - top - bottom) };
    const every = 60e3 * (end > 800 ? 1 : end > 440 ? 3 : 5);
    const marks = series[0].values.map((_, i) => i).filter((i) => (start + i * step) % every === 0 && frame.x(i) < end - 12);
    fill(picture,
      scale.ticks.flatMap((tick) => [
        svg("line", { class: "grid", x1: left, x2: end, y1: frame.y(tick), y2: frame.y(tick) }),
        svg("text", { x: left - 8, y: frame.y(tick) + 4, "text-anchor": "end" }, format(tick))]),
      marks.map((i) => svg("text", { x: frame.x(i) - slot / 2, y: height - 6, "text-anchor": "middle" }, clock(start + i * step, false))),
      chosen !== undefined && svg("rect", { class: "cursor", x: frame.x(chosen) - slot / 2, y: top, width: slot, height: height - top - bottom }),
      known.some(Boolean) ? { bars, areas, lines }[kind](series, frame) : svg("text", { class: "nothing", x: (left + end) / 2, y: height * 0.38, "text-anchor": "middle" }, nothing));
    if (chosen === undefined) fill(tip);
    else showTip(data, chosen, frame.x(chosen));
  }

  /** @param {number | undefined} step */
  function choose(step) {
    chosen = step && Math.min(Math.max(step, 0), steps() - 1);
    draw();
  }
  element.addEventListener("pointermove", (event) => choose(Math.floor((event.clientX - element.getBoundingClientRect().left - left) / slotWidth())));
  element.addEventListener("pointerleave", () => choose(undefined));
  element.addEventListener("focus", () => choose(chosen ?? steps()));
  element.addEventListener("blur", () => choose(undefined));
  element.addEventListener("keydown", (event) => {
    const move = { ArrowLeft: -1, ArrowRight: 1, Home: -steps(), End: steps() }[event.key];
    if (!move) return;
    event.preventDefault();
    choose((chosen ?? 0) + move);
  });
  const sizes = new ResizeObserver(draw);
  sizes.observe(element);
  signal.addEventListener("abort", () => sizes.disconnect());
  return {
    element,
    /** @param {Data} next */
    update(next) {
      data = next;
      draw();
    },
  };
}
