import { download, events, jobPath } from "./api.js";
import { decode, fromLatin1 } from "./bytes.js";
import { block, h } from "./dom.js";
import { repeat } from "./live.js";
import { button } from "./widgets.js";

const [maxCharacters, maxPieces] = [128 << 10, 2000];

// Without HTTP/2 a browser has six connections to a server. If streams took them all, not even a kill could be sent.
const [maxStreams, turnMS] = [2, 2000];
let streams = 0;
/** @type {(() => void)[]} */
const waiting = [];

/**
 * Runs a stream in its turn. Once it has begun, its signal aborts when another is waiting or the page is out of view.
 * @param {AbortSignal} signal @param {(turn: AbortSignal, begun: () => void) => Promise<void>} stream
 */
async function inTurn(signal, stream) {
  if (streams < maxStreams) streams++;
  else await new Promise((resolve) => waiting.push(() => resolve(undefined)));
  const turn = new AbortController();
  let timer;
  try {
    await stream(AbortSignal.any([signal, turn.signal]), () => (timer = setInterval(() => (waiting.length || document.hidden) && turn.abort(), turnMS)));
  } catch (error) {
    if (!turn.signal.aborted) throw error;
  } finally {
    clearInterval(timer);
    if (waiting.length) waiting.shift()?.();
    else streams--;
  }
}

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

  /** @param {string} stream @param {Berth.Output} output @param {number} end */
  function append(stream, output, end) {
    const text = output.text ?? decode(fromLatin1(atob(output.base64 ?? "")));
    pieces.push({ stream, text: text.slice(-maxCharacters) });
    characters += Math.min(text.length, maxCharacters);
    cut.hidden &&= text.length <= maxCharacters && output.offset === offset;
    offset = end;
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
      await inTurn(signal, async (turn, begun) => {
        for await (const { name, id, data } of events(`${jobPath(job)}/events`, { query: { offset }, signal: turn })) {
          if (name === "result") return void (result = data);
          if (name === "job") begun();
          else append(name, data, id);
        }
      });
      return result !== undefined;
    });
    draw();
    return result;
  }
  return { element: h("div", "", pane, cut), ended: follow().finally(() => pane.classList.remove("waiting")) };
}
