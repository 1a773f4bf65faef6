import { download, events, jobPath } from "./api.js";
import { decode, fromLatin1 } from "./bytes.js";
import { block, h } from "./dom.js";
import { repeat } from "./live.js";
import { button } from "./widgets.js";

const [maxCharacters, maxPieces] = [128 << 10, 2000];

/**
 * Returns a pane that follows a job's output, and keeps its end.
 * @param {AbortSignal} signal @param {string} job
 * @returns {{element: HTMLElement, ended: Promise<Berth.Result | undefined>}} Ended has no result if the signal aborts first.
 */
export function outputPane(signal, job) {
  const pane = h("pre", { class: "output waiting", tabindex: 0, "aria-label": "Output" });
  const save = (/** @type {string} */ stream) => button(stream, () => download(`${jobPath(job)}/output`, { query: { stderr: stream === "stderr" } }, `${job}.${stream}.txt`), "small");
  const cut = h("p", { class: "footnote", hidden: true }, "Only the end is shown. Download ", save("stdout"), " ", save("stderr"));
  /** @type {{stream: string, text: string, node?: HTMLElement}[]} */
  const pieces = [];
  let [characters, offset, drawing] = [0, 0, false];

  function draw() {
    const following = pane.scrollHeight - pane.scrollTop - pane.clientHeight < 24;
    for (const piece of pieces) piece.node ??= pane.appendChild(h("span", piece.stream, block(piece.text)));
    if (following) pane.scrollTop = pane.scrollHeight;
    drawing = false;
  }

  /** @param {string} stream @param {string} text */
  function append(stream, text) {
    pieces.push({ stream, text: text.slice(-maxCharacters) });
    characters += Math.min(text.length, maxCharacters);
    cut.hidden &&= text.length <= maxCharacters;
    while (characters > 2 * maxCharacters || pieces.length > maxPieces) {
      characters -= pieces[0].text.length;
      pieces.shift()?.node?.remove();
      cut.hidden = false;
    }
    if (!drawing) setTimeout(draw, 50);
    drawing = true;
  }

  async function follow() {
    /** @type {Berth.Result | undefined} */
    let result;
    await repeat(signal, 0, async () => {
      for await (const { name, id, data } of events(`${jobPath(job)}/events`, { query: { offset }, signal })) {
        if (name === "result") return Boolean((result = data));
        if (name === "job") continue;
        /** @type {Berth.Output} */
        const output = data;
        append(name, output.text ?? decode(fromLatin1(atob(output.base64 ?? ""))));
        offset = id;
        if (document.hidden) break; // A browser has few connections to spare, and this resumes.
      }
      return false;
    });
    draw();
    return result;
  }
  return { element: h("div", "", pane, cut), ended: follow().finally(() => pane.classList.remove("waiting")) };
}
