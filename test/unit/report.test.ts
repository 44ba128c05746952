import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { readWeeklySamples, recordWeeklyUsage } from "../../store/weekly-usage";
import { createReport } from "../../tasks/report";
import { formatReportHeadline, listFlags } from "../../tasks/report-view";
import { formatExcerpt } from "../../text";
import { DAY, HOUR, MINUTE } from "../../time";
import { createTempDirectory, START_TIME } from "./helpers";

const NOW = START_TIME + 9 * HOUR;
const STOP = { cause: "limit", label: "Claude 5 Hour" };
const LONG_ANSWER = `I changed the parser. ${"Details follow. ".repeat(400)}THREE TESTS STILL FAIL`;

const createEntry = (minutes, code, fields) => ({ at: START_TIME + minutes * MINUTE, decision: { code, ...fields } });
const createSession = (log, fields) => ({
	id: "s",
	name: "api",
	state: "idle",
	file: null,
	wait: null,
	log,
	...fields,
});

function buildReport(sessions, { since = NOW - DAY, weeklySamples = [], tasks = [] } = {}) {
	return createReport({ backlog: { tasks, activeBacklogs: [] }, sessions, since, now: NOW, weeklySamples });
}

function writeSessionFile(messagesByMinute) {
	const file = join(createTempDirectory(), "session.jsonl");
	const lines = Object.entries(messagesByMinute).map(([minutes, message]) =>
		JSON.stringify({ type: "message", timestamp: new Date(START_TIME + minutes * MINUTE), message }),
	);
	writeFileSync(file, `${lines.join("\n")}\n`);
	return file;
}

const createResponse = (text, total) => ({
	role: "assistant",
	content: [{ type: "text", text }],
	usage: { cost: { total } },
});

test("each run has its own cost, open todos and last answer", () => {
	const phases = [{ tasks: [{ status: "completed" }, { status: "pending" }, { status: "in_progress" }] }];
	const file = writeSessionFile({
		1: createResponse("Starting.", 0.5),
		2: { role: "toolResult", toolName: "todo", details: { phases } },
		3: { role: "toolResult", toolName: "task", details: { usage: { cost: { total: 1 } } } },
		4: createResponse(LONG_ANSWER, 0.25),
		11: createResponse("Half way.", 2),
	});
	const error = { kind: "other", provider: "anthropic", status: 400 };
	const log = [
		createEntry(0, "started", { text: "Fix the parser" }),
		createEntry(5, "finished"),
		createEntry(10, "started", { text: "Add the index" }),
		createEntry(12, "failed", { error }),
	];
	const [first, second] = buildReport([createSession(log, { file })]).entries;
	expect(first).toMatchObject({ title: "Fix the parser", state: "done", costUsd: 1.75 });
	expect(listFlags(first)).toEqual(["left 2 todos open"]);
	expect(formatExcerpt(first.lastAnswer)).toMatch(/^I changed the parser\..* … .*THREE TESTS STILL FAIL$/);
	expect(second).toMatchObject({ state: "failed", costUsd: 2, reason: expect.stringContaining("HTTP 400") });
	const recent = buildReport([createSession(log, { file })], { since: START_TIME + 8 * MINUTE });
	expect(recent.entries).toMatchObject([{ title: "Add the index", costUsd: 2 }]);
});

test("the headline merges the waits of sessions behind one limit, and has the change of the weekly quota", () => {
	const createWaitingLog = blockedMinutes => [
		createEntry(0, "started"),
		createEntry(blockedMinutes, "blocked", { stop: STOP }),
		createEntry(200, "resumed", { stop: STOP }),
		createEntry(201, "finished"),
	];
	const weeklySamples = [
		[-30 * HOUR, 5],
		[0, 31],
		[HOUR, 58],
	].map(([offsetMs, percent]) => ({ provider: "anthropic", at: START_TIME + offsetMs, percent }));
	const report = buildReport(
		[10, 40].map(minutes => createSession(createWaitingLog(minutes))),
		{ weeklySamples },
	);
	expect(formatReportHeadline(report, NOW)).toMatch(
		/^Since .*: 2 done\. Weekly quota 31% -> 58%\. Waited 3h10m, resumed 1 time\.$/,
	);
});

test("a run that waits, asks or was cut off is listed however old it is", () => {
	const log = [createEntry(0, "started", { text: "Migrate" })];
	const sessions = [
		{ state: "waiting", wait: { stop: STOP, stage: "waiting", dueAt: NOW + HOUR, subagents: 0 } },
		{ result: { kind: "asking", at: START_TIME, text: "Postgres?", decision: { code: "asking", what: "question" } } },
		{ state: "stopped", result: { kind: "cut-off", at: START_TIME, text: "up api", isSaved: true } },
	].map(fields => createSession(log, fields));
	expect(buildReport(sessions, { since: NOW - HOUR }).entries).toMatchObject([
		{ title: "Migrate", state: "running", reason: expect.stringContaining("resuming in 1h") },
		{ state: "asking", reason: "Postgres?", nextCommand: expect.stringMatching(/^send .* <answer>$/) },
		{ state: "asking", nextCommand: "up api" },
	]);
});

test("a task's session adds an entry only for a run that starts after the task has ended", () => {
	const times = { startedAt: START_TIME, endedAt: START_TIME + 6 * MINUTE };
	const task = { id: 1, repository: "api", prompt: "Fix it", state: "done", sessions: [], ...times };
	const log = [0, 10].flatMap(minutes => [
		createEntry(minutes, "started", { text: `At ${minutes}` }),
		createEntry(minutes + 5, "finished"),
	]);
	const { entries } = buildReport([createSession(log, { launch: { taskId: 1 } })], { tasks: [task] });
	expect(entries.map(({ title }) => title)).toEqual(["Fix it", "At 10"]);
});

test("the weekly utilization is stored once for each whole percent, in the format of the sample", async () => {
	const directory = createTempDirectory();
	for (const [index, percent] of [31.2, 31.9, 32].entries()) {
		const windows = [{ percent, durationMs: 7 * DAY, scope: { shared: true } }];
		recordWeeklyUsage(directory, { provider: "anthropic", credentialId: 1, fetchedAt: START_TIME + index, windows });
	}
	const sample = await Bun.file(join(import.meta.dirname, "../formats/weekly-usage-v1.json")).json();
	expect(readWeeklySamples(directory)).toEqual(sample.samples);
});
