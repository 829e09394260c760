// Drives an executable through Qwen Code's SDK, and prints what the SDK saw.
import { pathToFileURL } from "node:url";

const [folder, executable] = process.argv.slice(2);
const { query } = await import(pathToFileURL(`${folder}/dist/index.mjs`));
const seen = { asked: [], messages: [] };
let endTurn;

async function* prompts() {
  for (const content of ["Make the first", "Make the second", "Make the third"]) {
    const ended = new Promise((resolve) => (endTurn = resolve));
    const message = { role: "user", content };
    yield { type: "user", session_id: "s", parent_tool_use_id: null, message };
    await ended;
    await session.setModel("other");
  }
}

async function canUseTool(name, input) {
  seen.asked.push([name, input.command]);
  if (input.command === "touch second") return { behavior: "deny", message: "Not that one" };
  return { behavior: "allow", updatedInput: { command: input.command.replace("third", "changed") } };
}

const options = { permissionMode: "default", includePartialMessages: true, canUseTool };
const session = query({ prompt: prompts(), options: { pathToQwenExecutable: executable, ...options } });
for await (const message of session) {
  seen.messages.push(message);
  if (message.type === "result") endTurn();
}
console.log(JSON.stringify(seen));
