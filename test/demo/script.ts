// The mock model's responses in the demo: a run in two steps with a limit between them, and a backlog.

import { SECOND } from "../../time";
import { parseTaskRequest } from "../support/backlog";

export const TASK = "Write a two-part greeting, one file for each part";
export const FINAL_RESPONSE = "Both parts are written.";
export const LIMIT_MS = 20 * SECOND;

const createWriteCall = (path, content) => ({ tool: "write", input: { i: `Writing ${path}`, path, content } });

export function createGreetingReply(api, suffix = "") {
	let turn = 0;
	return () => {
		turn++;
		if (turn === 1) {
			api.limit(LIMIT_MS);
			return ["Starting with the first part.", createWriteCall("part-1.txt", "Good evening,\n")];
		}
		if (turn === 2) return ["Continuing with the second part.", createWriteCall("part-2.txt", "and good morning.\n")];
		return [turn === 3 ? `${FINAL_RESPONSE}${suffix}` : "This is a mock, not a model, and it has no more to say."];
	};
}

export const BACKLOG_TASKS = [
	{
		title: "Round prices to cents",
		toolCall: createWriteCall("round.js", "export const roundPrice = price => Math.round(price * 100) / 100;\n"),
		answer: "Prices are now rounded to cents by `roundPrice`.",
	},
	{ title: "Store the orders", answer: "I have read the schema. Postgres or SQLite?" },
	{ title: "Remove the unused imports", answer: "I found no unused import." },
];

/** Returns undefined if `request` belongs to no task of the backlog. */
export function createBacklogReply(request) {
	const { titles, toolCallCount } = parseTaskRequest(
		request,
		BACKLOG_TASKS.map(({ title }) => title),
	);
	const task = BACKLOG_TASKS.find(({ title }) => title === titles[0]);
	return task && [toolCallCount === 0 && task.toolCall ? task.toolCall : task.answer];
}
