// The evening of nine tasks, for its end-to-end test and its benchmark: the tasks, and a mock model that works on them.

import { createBashCall, createPendingResponse } from "./launching";
import { createHttpError } from "./wire";

const CHECK_OUTPUT = "2 TESTS FAIL";
const check = `if grep -q broken task-*.txt; then echo ${CHECK_OUTPUT}; exit 1; fi`;

export const REPOSITORIES = { billing: { check }, search: {}, docs: { check } };

/** `fault` is what the task meets. `isImpossible` marks a task that cannot be completed without the user. */
export const TASKS = [
	{ id: 1, repository: "billing", title: "Fix the rounding", fault: "a limit, and a reboot during it" },
	{ id: 2, repository: "billing", title: "Migrate the ledger", fault: "a question", isImpossible: true },
	{ id: 3, repository: "billing", title: "Print the totals", fault: "a check that fails once", after: 1 },
	{ id: 4, repository: "search", title: "Rebuild the index", fault: "a bad request", isImpossible: true },
	{
		id: 5,
		repository: "search",
		title: "Tune the ranking",
		fault: "a failed dependency",
		after: 4,
		isImpossible: true,
	},
	{ id: 6, repository: "search", title: "Add synonyms", fault: "an outage" },
	{ id: 7, repository: "docs", title: "Rewrite the guide", fault: "a crash" },
	{ id: 8, repository: "docs", title: "Repair the links", fault: "a reboot during a request" },
	{ id: 9, repository: "docs", title: "Translate the preface", fault: "a check that never passes", isImpossible: true },
];

/** The index is the task's id less one. */
export const TITLES = TASKS.map(({ title }) => title);

/** With this in its prompt, the model runs the check itself. */
export const CHECK_INSTRUCTION = "Run the check, and fix what it reports.";

/** The file in which a task leaves its result: "started", "broken" or "complete". */
export const getResultFile = id => `task-${id}.txt`;

/** Returns the last task that the conversation names, and the messages from its prompt on, each as JSON. */
function findCurrentTask({ body }) {
	const messages = JSON.parse(body).messages.map(message => JSON.stringify(message));
	const findTask = message => TASKS.findLast(({ title }) => message.includes(title));
	const promptIndex = messages.findLastIndex(findTask);
	return { task: findTask(messages[promptIndex]), messages: messages.slice(promptIndex) };
}

/** A task with a dependency gets its result only if the dependency is complete in the same directory. */
function createResultCall({ id, after }, result) {
	const condition = after ? `grep -qx complete ${getResultFile(after)} && ` : "";
	return createBashCall(`${condition}echo ${result} > ${getResultFile(id)} # result`);
}

/**
 * Makes the model work on the tasks. Each task's first tool call appends its id to ~/runs, its second request meets its
 * fault, and a later tool call writes its result. Returns:
 *   faults           which faults are still active
 *   pendingIds       the tasks that were given a response that never ends, for a crash or a reboot to interrupt
 *   checkMessageIds  the task of each request that reported a failed check
 *   startSearch      releases task 4. The outage that follows would hold a backlog whose first omp has not started
 *   startLimit       starts a limit and returns its reset time. Task 1 gets no second response before this
 */
export function stageFaults(testEnv, outageHeaders = {}) {
	const faults = { isBadRequest: true, isOutage: true, hangingIds: new Set([7, 8]) };
	const searchStarted = Promise.withResolvers();
	const limitStarted = Promise.withResolvers();
	const pendingIds = new Set();
	const checkMessageIds = [];

	testEnv.api.reply = async request => {
		const { task, messages } = findCurrentTask(request);
		const { id } = task;
		const includesText = text => messages.some(message => message.includes(text));
		const toolResultCount = messages.filter(message => message.includes('"type":"tool_result"')).length;
		if (id === 4) await searchStarted.promise;
		if (id === 4 && faults.isBadRequest) return createHttpError(400, "unexpected role");
		if (toolResultCount === 0) {
			return [createBashCall(`echo ${id} >> ${testEnv.home}/runs; echo started > ${getResultFile(id)}`)];
		}
		if (id === 1 && toolResultCount === 1) return limitStarted.promise.then(() => [createBashCall("true")]);
		if (id === 2 && !includesText("Use Postgres")) return ["I have read the schema. Postgres or SQLite?"];
		if (id === 6 && faults.isOutage) return createHttpError(529, "Overloaded", outageHeaders);
		if (faults.hangingIds.delete(id)) {
			pendingIds.add(id);
			return createPendingResponse();
		}
		if (!includesText("# result")) return [createResultCall(task, id === 3 || id === 9 ? "broken" : "complete")];
		if (messages.findLast(message => JSON.parse(message).role === "user").includes(CHECK_OUTPUT)) {
			checkMessageIds.push(id);
			return id === 3 ? [createResultCall(task, "complete")] : ["I cannot fix that."];
		}
		if (includesText(CHECK_INSTRUCTION) && !includesText(check)) return [createBashCall(check)];
		return [`Task ${id} is complete.`];
	};

	function startLimit(durationMs) {
		const resetAt = testEnv.api.limit(durationMs);
		limitStarted.resolve();
		return resetAt;
	}
	return { faults, pendingIds, checkMessageIds, startSearch: searchStarted.resolve, startLimit };
}
