// Runs a shell command, and then a module that reads what the command wrote and returns a value.
import { connect } from "@nats-io/transport-node";

interface Result {
  status: string;
  reason: string;
  exit_code?: number;
  stderr: string;
  changes: { path: string; op: string }[];
  value?: unknown;
}

interface Refusal {
  error: { code: string; message: string };
}

const berth = await connect({ servers: process.env.NATS_URL, token: process.env.NATS_TOKEN });

/** Runs a job, and throws unless it exits with 0. */
async function exec(request: { command: string; language?: "js"; input?: unknown }): Promise<Result> {
  const body = JSON.stringify({ workspace: "example-typescript", ...request });
  // The reply comes when the job ends, and a job may take ten minutes.
  const message = await berth.request("berth.v1.exec", body, { timeout: 11 * 60_000 });
  const reply = message.json<Result | Refusal>();
  if ("error" in reply) throw new Error(`${reply.error.code}: ${reply.error.message}`);
  if (reply.status !== "exited") throw new Error(`${reply.status}: ${reply.reason}`);
  if (reply.exit_code !== 0) throw new Error(`exit code ${reply.exit_code}: ${reply.stderr}`);
  return reply;
}

const sumModule = `
  import { readFileSync } from "node:fs";
  export default ({ file }: { file: string }) => {
    const numbers = readFileSync(file, "utf8").trim().split("\\n").map(Number);
    return { count: numbers.length, sum: numbers.reduce((a, b) => a + b) };
  };`;

try {
  const { changes } = await exec({ command: "seq 100 > numbers.txt" });
  for (const { op, path } of changes) console.log(op, path);
  const { value } = await exec({ command: sumModule, language: "js", input: { file: "numbers.txt" } });
  console.log(value);
} finally {
  await berth.close();
}
