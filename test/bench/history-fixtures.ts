// Generates the records, session files and tasks of a busy user. The content varies, and is the same in every run.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { getRecordPath, writeRecordFile } from "../../store/record";
import { TaskDatabase } from "../../store/task-database";
import { QUEUED_FIELDS } from "../../tasks/task";
import { DAY, HOUR, MINUTE } from "../../time";
import { createRecord, STOP } from "../support/fixtures";

const WORDS = `the a and to of in with now tests pass invoice parser ledger index rounding migration column cache retry
	handler schema renamed fixed added removed because still fails 12 340 \`totals.ts\` **done** naïve →`.split(/\s+/);
const REPOSITORIES = ["billing", "search", "docs", "web", "mobile-app", "infrastructure"];

let seed = 1;
function getRandomInteger(min, max) {
	seed = (seed * 48271) % 2147483647;
	return min + (seed % (max - min + 1));
}
const pickRandom = values => values[getRandomInteger(0, values.length - 1)];
const createText = (minWords, maxWords) =>
	Array.from({ length: getRandomInteger(minWords, maxWords) }, () => pickRandom(WORDS)).join(" ");
const createAnswer = () => `## Summary\n\n${createText(20, 90)}.\n\n- ${createText(5, 25)}\n- ${createText(5, 25)}`;

/** Returns the log events of one run, each with the activity that it starts, if any. */
function createRunEvents(at) {
	const error = { kind: "passing", provider: "anthropic", status: 529, detail: `Overloaded: ${createText(3, 20)}` };
	const interruptions = [
		[],
		[],
		[
			[{ code: "blocked", stop: STOP, dueAt: at + HOUR, basis: "report" }, "waiting"],
			[{ code: "trying" }],
			[{ code: "resumed", stop: STOP }, "working"],
		],
		[
			[{ code: "tryFailed", error, dueAt: at + MINUTE, tries: getRandomInteger(1, 9) }, "waiting"],
			[{ code: "resumed", stop: { cause: "outage", label: "anthropic" } }, "working"],
		],
		[
			[{ code: "asking", what: "approval", text: `bash (${createText(3, 15)})` }, "asking"],
			[{ code: "answered", what: "approval", isApproved: true, by: "omp" }, "working"],
		],
	];
	const outcome = getRandomInteger(0, 9) ? { code: "finished", text: createText(10, 50) } : { code: "failed", error };
	return [[{ code: "started", text: createText(4, 30) }, "working"], ...pickRandom(interruptions), [outcome, "idle"]];
}

/** Returns a log of `entryCount` entries from `durationMs` before `endedAt`, with its spans and its outcome. */
function createHistory(entryCount, endedAt, durationMs) {
	const events = [];
	while (events.length < entryCount) events.push(...createRunEvents(endedAt));
	const entries = events.slice(-entryCount).map(([decision, activity], index) => {
		return { at: Math.round(endedAt - ((entryCount - 1 - index) * durationMs) / entryCount), decision, activity };
	});
	const log = entries.map(({ at, decision }) => ({ at, decision }));
	const spans = entries.flatMap(({ at, activity }) => (activity && at > endedAt - DAY ? { from: at, activity } : []));
	return { log, spans, outcome: log.at(-1), updatedAt: endedAt };
}

/** Writes a session file with a message for each prompt and each answer in `log`. */
function writeConversation(path, log) {
	const messages = log.filter(({ decision }) => decision.code === "started" || decision.code === "finished");
	const lines = messages.map(({ at, decision: { code, text } }, index) => {
		const role = code === "started" ? "user" : "assistant";
		const content = [{ type: "text", text: role === "user" ? text : `${text}\n\n${createAnswer()}` }];
		const message = { role, content, usage: { cost: { total: getRandomInteger(1, 300) / 100 } } };
		const ids = { id: `m${index}`, parentId: index === 0 ? null : `m${index - 1}` };
		return JSON.stringify({ type: "message", ...ids, timestamp: new Date(at).toISOString(), message });
	});
	writeFileSync(path, `${lines.join("\n")}\n`);
	return path;
}

function createAccount(fetchedAt) {
	const windows = [5 * HOUR, 7 * DAY].map((durationMs, index) => ({
		...{ id: ["anthropic:5h", "anthropic:7d"][index], label: ["Claude 5 Hour", "Claude 7 Day"][index], durationMs },
		...{ percent: getRandomInteger(0, 99), exhausted: false, resetsAt: fetchedAt + durationMs },
		scope: { provider: "anthropic", shared: true },
	}));
	return { provider: "anthropic", id: "account-a", name: "a@example.test", fetchedAt, windows };
}

function writeEndedSession({ store, home }, history, fields) {
	const id = Bun.randomUUIDv7("hex", history.log[0].at);
	const file = writeConversation(join(home, `${id}.jsonl`), history.log);
	const meters = [createAccount(history.updatedAt)];
	const record = createRecord({ id, file, meters, wait: null, endedBy: "user", ...history, ...fields });
	writeRecordFile(getRecordPath(store, record), record);
	return record;
}

/** Writes `count` sessions of 200 log entries. Each lasted `durationMs`, and they ended evenly over the last `periodMs`. */
export function writeSessions(testEnv, { count, periodMs, durationMs }) {
	for (let index = 0; index < count; index++) {
		const history = createHistory(200, Date.now() - Math.round((index * periodMs) / count), durationMs);
		const name = `session-${index}`;
		writeEndedSession(testEnv, history, { name, cwd: join(testEnv.home, "code", name) });
	}
}

function createTaskResult(testEnv, { id, repository }, endedAt) {
	const name = `${repository}-task-${id}`;
	const worktree = join(testEnv.store, "worktrees", name);
	const history = createHistory(6, endedAt, 20 * MINUTE);
	const launch = { name, args: [], extra: [], taskId: id };
	const session = writeEndedSession(testEnv, history, { name, cwd: worktree, launch, endedBy: "down" });
	const [base, result] = [0, 1].map(index => ({ commit: Bun.SHA1.hash(name + index, "hex"), tree: "0".repeat(40) }));
	const isFailed = getRandomInteger(0, 9) === 0;
	const message = { kind: "prompt", sequence: 1, isDelivered: true };
	const check = { status: isFailed ? "failed" : "passed", exitCode: Number(isFailed), output: createText(20, 300) };
	return {
		state: isFailed ? "failed" : "done",
		reason: isFailed ? { kind: "check", text: "Its check failed." } : null,
		...{ startedAt: history.log[0].at, endedAt, result, lastAnswer: createAnswer() },
		workspace: { directory: worktree, worktree, branch: `auto-resume/${name}`, base, isReady: true },
		sessions: [{ id: session.id, file: session.file }],
		run: { activatedAt: endedAt, message, handledOutcomeAt: endedAt, promptedAt: endedAt, isClosed: true },
		...{ costUsd: getRandomInteger(1, 900) / 100, openTodoCount: getRandomInteger(0, 9) === 0 ? 2 : 0 },
		changes: { fileCount: getRandomInteger(0, 12), addedLines: getRandomInteger(0, 400), removedLines: 7 },
		check: { ...check, command: "npm test", runCount: 1 },
	};
}

/** Writes `count` tasks. A tenth are queued, and the others ended evenly over the last `periodMs`, each with a session. */
export function writeTasks(testEnv, { count, periodMs }) {
	const finishedCount = Math.ceil(0.9 * count);
	using database = new TaskDatabase(testEnv.store);
	database.runTransaction(() => {
		for (let index = 0; index < count; index++) {
			const repository = pickRandom(REPOSITORIES);
			const endedAt = Date.now() - Math.round(((finishedCount - index) * periodMs) / finishedCount);
			const task = database.insertTask({
				...QUEUED_FIELDS,
				...{
					repository,
					repositoryPath: join(testEnv.home, "code", repository),
					createdAt: Date.now() - periodMs - HOUR,
				},
				prompt: `${createText(4, 14)}\n\n${createText(0, 80)}`,
				...{ after: null, inPlace: false, workspace: null, sessions: [], result: null, changes: null },
			});
			if (index < finishedCount) database.saveTask({ ...task, ...createTaskResult(testEnv, task, endedAt) });
		}
	});
}
