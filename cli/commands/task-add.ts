import { createReadStream } from "node:fs";
import { EXIT_CODES, getErrorMessage, UserError } from "../../errors";
import { MAX_TEXT_BYTES } from "../../ipc/protocol";
import { Config } from "../../launch/config";
import { expandTilde } from "../../registry/omp-directories";
import { type AddOptions, addTasks } from "../../tasks/commands";
import { parseOpenItems } from "../../tasks/markdown-list";
import { getTaskTitle } from "../../tasks/task";
import { printBacklogHold } from "../backlog-lines";
import { requireRepository } from "../find-repository";
import { formatLine } from "../output";

const getInputName = (path: string): string => (path === "-" ? "stdin" : path);

/** Reads a file, or stdin for "-", as UTF-8. Stops reading at the size limit. */
async function readInput(path: string): Promise<string> {
	const decoder = new TextDecoder("utf-8", { fatal: true });
	let text = "";
	let byteCount = 0;
	try {
		for await (const chunk of path === "-" ? process.stdin : createReadStream(expandTilde(path))) {
			byteCount += chunk.length;
			if (byteCount > MAX_TEXT_BYTES) throw new Error("it is over the limit of 1 MB");
			text += decoder.decode(chunk, { stream: true });
		}
		return text + decoder.decode();
	} catch (error) {
		const cause = error instanceof TypeError ? "it is not UTF-8 text. Save it as UTF-8" : getErrorMessage(error);
		throw new UserError(`Cannot read ${getInputName(path)}: ${cause}.`, EXIT_CODES.usage);
	}
}

async function readTexts(words: string[], file: string | undefined): Promise<string[]> {
	if (words.length > 0 === (file !== undefined)) {
		throw new UserError('Give one of these: the task\'s text, "-" for stdin, or --file <path>.', EXIT_CODES.usage);
	}
	const text = words.join(" ");
	if (file === undefined) return [text === "-" ? await readInput(text) : text];
	const items = parseOpenItems(await readInput(file));
	if (items.length > 0) return items;
	throw new UserError(
		`${getInputName(file)} has no open list item. Start each task with "- ", "1. " or "- [ ] ", in UTF-8 text.`,
		EXIT_CODES.usage,
	);
}

export async function runTaskAdd(query: string, words: string[], options: AddOptions & { file?: string }) {
	const repository = requireRepository(new Config(), query);
	const tasks = await addTasks(repository, await readTexts(words, options.file), options);
	console.log(tasks.map(task => formatLine(`Added task ${task.id}: ${getTaskTitle(task)}`, "")).join("\n"));
	printBacklogHold(repository.name);
}
