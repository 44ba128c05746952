// For tests of the backlog: configured git repositories, and a mock model that works on tasks.

import { join } from "node:path";
import { createRepository } from "./git";
import { CONFIG } from "./launching";
import { waitUntil } from "./wait";

/** Creates a git repository for each key of `options`, and lists it in the config with those options. */
export function configureGitRepositories(testEnv, options) {
	const repositories = Object.entries(options).map(([name, fields]) => ({
		path: createRepository(join(testEnv.home, "code", name)),
		...fields,
	}));
	testEnv.write(CONFIG, { version: 2, repositories });
	return repositories.map(({ path }) => path);
}

export async function listTasks(testEnv) {
	return JSON.parse((await testEnv.runCli("task", "list", "--json")).stdout).tasks;
}

/** Waits until each task that is a key of `expected` has that state, and returns all tasks. */
export async function waitForTaskStates(testEnv, expected) {
	let tasks = [];
	const hasExpectedStates = async () => {
		tasks = await listTasks(testEnv);
		return Object.entries(expected).every(([id, state]) => tasks.find(task => task.id === Number(id))?.state === state);
	};
	await waitUntil(hasExpectedStates).catch(() => {
		const states = tasks.map(({ id, state, reason }) => `${id} ${state} ${reason?.text ?? ""}`).join("\n");
		const screen = testEnv.runTmux("capture-pane", "-p", "-S", "-100", "-t", "=omp-task-runner:").trimEnd();
		throw new Error(`The tasks never became ${JSON.stringify(expected)}. They are:\n${states}\nThe runner:\n${screen}`);
	});
	return tasks;
}

/** Returns which of `titles` a request's conversation contains, and how many tool calls the model has made in it. */
export function parseTaskRequest({ body }, titles) {
	const { messages } = JSON.parse(body);
	const text = JSON.stringify(messages);
	return {
		titles: titles.filter(title => text.includes(title)),
		toolCallCount: text.split('"type":"tool_result"').length - 1,
		lastMessage: JSON.stringify(messages.findLast(({ role }) => role === "user")),
	};
}

export const listTmuxSessions = testEnv =>
	testEnv.runTmux("list-sessions", "-F", "#{session_name}").split("\n").filter(Boolean).sort();

/** Waits until no tmux session is left. After a timeout, the error has the screen of each one. */
export async function waitForTmuxExit(testEnv) {
	await waitUntil(() => listTmuxSessions(testEnv).length === 0).catch(() => {
		const formatScreen = name => `${name}:\n${testEnv.runTmux("capture-pane", "-p", "-S", "-100", "-t", `=${name}:`)}`;
		throw new Error(`These tmux sessions never ended:\n${listTmuxSessions(testEnv).map(formatScreen).join("\n")}`);
	});
}
