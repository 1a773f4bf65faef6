// berth:shell, which runs the isolate's shell within the job's transaction.
import { adopt, type Buffer } from "./buffer.ts";
import { bytesOf } from "./encodings.ts";
import { checkString, systemError, wrongType, wrongValue } from "./errors.ts";
import { host } from "./host.ts";
import { process } from "./process.ts";

interface Options {
  cwd?: string;
  /** Is added to process.env. */
  env?: Record<string, string | undefined>;
  stdin?: string | Uint8Array;
  encoding?: "utf8" | "buffer";
}

function withoutZeros(text: string, name: string): string {
  if (text.includes("\0")) throw wrongValue(name, text, "must be a string without null bytes");
  return text;
}

export function exec(command: string, options: Options = {}): { exitCode: number; stdout: string | Buffer; stderr: string | Buffer } {
  const { cwd = ".", env, stdin, encoding = "utf8", ...unknown } = options;
  for (const name of Object.keys(unknown)) throw wrongValue("options", name, "may have only cwd, env, stdin and encoding");
  if (encoding !== "utf8" && encoding !== "buffer") throw wrongValue("encoding", encoding, 'must be "utf8" or "buffer"');
  const input = typeof stdin === "string" ? stdin : bytesOf(stdin);
  if (stdin !== undefined && input === undefined) throw wrongType("stdin", "of type string or an instance of Uint8Array", stdin);
  const variables = Object.entries({ ...process.env, ...env }).filter(([, value]) => value !== undefined);
  const request = JSON.stringify({
    command: withoutZeros(checkString(command, "command"), "command"),
    cwd: checkString(cwd, "cwd"),
    env: variables.map(([name, value]) => withoutZeros(`${name}=${value}`, "env")),
  });
  const output = (stream: 1 | 2) => {
    const data = host.shellOutput(stream, encoding === "utf8");
    return typeof data === "string" ? data : adopt(data);
  };
  try {
    return { exitCode: host.shell(request, input), stdout: output(1), stderr: output(2) };
  } catch (thrown) {
    throw systemError(thrown, "chdir", cwd);
  }
}

/** Makes any text one word of a command. */
export function quote(word: string): string {
  return `'${checkString(word, "word").replaceAll("'", "'\\''")}'`;
}
