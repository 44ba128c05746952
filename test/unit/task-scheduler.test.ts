import { describe, expect, test } from "vitest";
import { DEFAULTS } from "../../settings";
import { findQuestion } from "../../tasks/answer";
import { createSchedule } from "../../tasks/scheduler";
import { formatTaskCounts, isSummaryDue, selectSummaryTasks } from "../../tasks/summary";
import { QUEUED_FIELDS } from "../../tasks/task";
import { DAY, HOUR, MINUTE, SECOND } from "../../time";
import { START_TIME } from "./helpers";

const MODEL = "anthropic/claude-sonnet";
const NOW = START_TIME + HOUR;

const createOwner = (repository = "api") => ({ repository, repositoryPath: `/${repository}` });
const createBacklog = (repository, fields) => ({
	...createOwner(repository),
	...{ activatedAt: START_TIME, model: MODEL, hold: null },
	...fields,
});

function createTask(id, fields = {}) {
	const defaults = { ...QUEUED_FIELDS, after: null, inPlace: false, sessions: [], changes: null };
	return { id, ...createOwner(fields.repository), ...defaults, ...fields };
}

function createStartedTask(id, { run, ...fields } = {}) {
	const message = { kind: "prompt", sequence: 0, isDelivered: true };
	const defaults = { activatedAt: START_TIME, message, handledOutcomeAt: null, promptedAt: NOW, isClosed: false };
	const sessions = [{ id: `session-${id}`, file: null }];
	return createTask(id, { state: "running", sessions, run: { ...defaults, ...run }, ...fields });
}

const createSession = (id, fields) => ({
	...{ id: `session-${id}`, key: `key${id}`, name: `api-task-${id}`, cwd: `/worktrees/${id}`, model: MODEL },
	...{ state: "working", process: "running", result: null, wait: null, endedBy: null, updatedAt: NOW },
	...{ launch: { args: [], extra: [] }, spans: [], queued: [], log: [] },
	...fields,
});

const createOutcome = (kind, decision) => ({
	state: "idle",
	result: { kind, at: NOW - MINUTE, text: "Text.", decision },
});
const createFailedOutcome = error => createOutcome("failed", { code: "failed", error });
const FINISHED = createOutcome("finished", { code: "finished" });
const STOPPED = { state: "stopped", process: "gone", result: { kind: "cut-off" } };
const WAITING = { state: "waiting", wait: { stop: { cause: "limit", label: "5 Hour" }, subagents: 0 } };
const UNDELIVERED = { message: { kind: "prompt", sequence: 0, isDelivered: false } };

function getSchedule({ pane, settings, ...input }) {
	const schedule = createSchedule({
		now: NOW,
		activeBacklogs: [createBacklog()],
		repositories: ["api", "web"].map(name => ({ name, path: `/${name}`, args: [] })),
		sessions: [],
		accounts: [],
		findPane: () => pane,
		busyTaskIds: new Set(),
		getOptions: () => ({ settings: { ...DEFAULTS, ...settings } }),
		...input,
	});
	const actions = schedule.actions.map(({ task, action }) =>
		[task.id, action.state ?? action.type, action.reason?.kind].filter(Boolean).join(" "),
	);
	const [status] = schedule.statuses.values();
	return { ...schedule, actions, hold: status?.hold?.text, isIdle: status?.isIdle };
}

describe("the order of tasks", () => {
	test("each active repository starts its first queued task", () => {
		const tasks = [2, 1].map(id => createTask(id));
		tasks.push(createTask(3, { repository: "web" }), createTask(4, { repository: "inactive" }));
		const activeBacklogs = [createBacklog("api"), createBacklog("web")];
		expect(getSchedule({ tasks, activeBacklogs })).toMatchObject({
			actions: ["2 start", "3 start"],
			isFinished: false,
		});
	});

	test("a task that works, waits or is being started keeps the next one queued", () => {
		const tasks = [createStartedTask(1), createTask(2)];
		expect(getSchedule({ tasks, sessions: [createSession(1)] }).actions).toEqual([]);
		expect(getSchedule({ tasks, sessions: [createSession(1, WAITING)] }).actions).toEqual([]);
		expect(getSchedule({ tasks: [createTask(1), createTask(2)], busyTaskIds: new Set([1]) }).actions).toEqual([]);
	});

	test("the next task starts while a finished task's omp is closed, unless the user is attached to that", () => {
		const input = {
			tasks: [createStartedTask(1, { state: "done" }), createTask(2)],
			sessions: [createSession(1, FINISHED)],
		};
		expect(getSchedule(input).actions).toEqual(["1 close", "2 start"]);
		expect(getSchedule({ ...input, pane: { isAttached: true } }).actions).toEqual(["2 start"]);
	});

	test("an asking task holds only its dependents, and keeps the runner alive", () => {
		const asking = createStartedTask(1, {
			state: "asking",
			reason: { kind: "question" },
			run: { handledOutcomeAt: NOW - MINUTE },
		});
		const input = {
			tasks: [asking, createTask(2, { after: 1 })],
			sessions: [createSession(1, FINISHED)],
			now: NOW + HOUR,
		};
		expect(getSchedule(input)).toMatchObject({ actions: [], isFinished: true, hasOpenSession: true });
		expect(getSchedule({ ...input, tasks: [...input.tasks, createTask(3)] }).actions).toEqual(["3 start"]);
	});

	test("an in-place task waits for a checkout that a failed task or another agent holds", () => {
		const failed = createStartedTask(1, {
			state: "failed",
			inPlace: true,
			changes: { fileCount: 1 },
			run: { isClosed: true },
		});
		const next = createTask(2, { inPlace: true });
		expect(getSchedule({ tasks: [failed, next] })).toMatchObject({
			actions: [],
			hold: "Task 1 holds the checkout. Finish, retry or remove it.",
			isFinished: true,
		});
		expect(getSchedule({ tasks: [failed, next, createTask(3)] }).actions).toEqual(["3 start"]);
		expect(getSchedule({ tasks: [{ ...failed, changes: { fileCount: 0 } }, next] }).actions).toEqual(["2 start"]);
		const sessions = [createSession(9, { cwd: "/api" })];
		expect(getSchedule({ tasks: [next], sessions })).toMatchObject({ actions: [], isFinished: false });
	});

	test("two names for one checkout do not start in-place tasks together", () => {
		const second = { repository: "second", repositoryPath: "/api" };
		const tasks = [createTask(1, { inPlace: true }), createTask(2, { inPlace: true, ...second })];
		expect(getSchedule({ tasks, activeBacklogs: [createBacklog(), createBacklog("api", second)] }).actions).toEqual([
			"1 start",
		]);
	});
});

describe("holds", () => {
	const tasks = [createTask(1)];
	const createAccount = (resetsAt, scope = { shared: true }) => ({
		provider: "anthropic",
		fetchedAt: NOW,
		windows: [{ label: "5 Hour", exhausted: true, resetsAt, scope }],
	});

	test("no task starts while a session waits on its model", () => {
		const hold = "api-task-9 is waiting for the 5 Hour limit.";
		expect(getSchedule({ tasks, sessions: [createSession(9, WAITING)] })).toMatchObject({
			actions: [],
			hold,
			isFinished: false,
		});
		expect(getSchedule({ tasks, sessions: [createSession(9, { ...WAITING, model: "openai/gpt" })] }).actions).toEqual([
			"1 start",
		]);
	});

	test.each([
		["suspended", "waiting"],
		["running", "typing"],
	])("a %s session at the stage %s holds only until its reset", (process, stage) => {
		const sessions = [createSession(9, { ...WAITING, process, wait: { ...WAITING.wait, stage, dueAt: NOW + MINUTE } })];
		expect(getSchedule({ tasks, sessions }).actions).toEqual([]);
		expect(getSchedule({ tasks, sessions, now: NOW + HOUR }).actions).toEqual(["1 start"]);
	});

	test.each([
		[127, []],
		[1, ["1 start"]],
	])("three checks that exit with %i and differ in their output", (exitCode, expected) => {
		const fields = {
			state: "failed",
			reason: { kind: "check", text: "Failed" },
			endedAt: NOW,
			run: { isClosed: true },
		};
		const failed = [2, 3, 4].map(id => createStartedTask(id, { ...fields, check: { exitCode, output: `${id}` } }));
		expect(getSchedule({ tasks: [...failed, ...tasks] }).actions).toEqual(expected);
	});

	test("no task starts while a session waits for a new credential", () => {
		const wait = { stop: { cause: "credential", label: "anthropic" }, stage: "credential", subagents: 0 };
		expect(getSchedule({ tasks, sessions: [createSession(9, { state: "idle", wait })] }).actions).toEqual([]);
	});

	test.each([
		["an exhausted window", [createAccount(NOW + HOUR)], []],
		["an old report", [{ ...createAccount(NOW + HOUR), fetchedAt: NOW - HOUR }], ["1 start"]],
		["a window that has reset", [createAccount(NOW - SECOND)], ["1 start"]],
		["another model's window", [createAccount(NOW + HOUR, { tier: "opus" })], ["1 start"]],
		["a second account with quota", [createAccount(NOW + HOUR), { provider: "anthropic", windows: [] }], ["1 start"]],
	])("with %s", (_, accounts, expected) => {
		expect(getSchedule({ tasks, accounts }).actions).toEqual(expected);
	});

	test("a limit beyond maxWaitHours needs the user, even once it is nearer", () => {
		const input = { tasks, accounts: [createAccount(NOW + 2 * HOUR)] };
		expect(getSchedule({ ...input, settings: { maxWaitHours: 3 } }).isFinished).toBe(false);
		expect(getSchedule({ ...input, settings: { maxWaitHours: 2.5 } })).toMatchObject({
			isFinished: true,
			hold: expect.stringContaining("beyond maxWaitHours (2.5)"),
		});
	});

	test.each([
		["a hold that ends within 8 hours", { accounts: [createAccount(NOW + 7 * HOUR)] }, true],
		["a longer hold", { accounts: [createAccount(NOW + 9 * HOUR)] }, false],
		["a hold with no queued task", { accounts: [createAccount(NOW + HOUR)], tasks: [] }, false],
		["a hold that needs the user", { repositories: [] }, false],
		["a check", { tasks: [createStartedTask(1)], busyTaskIds: new Set([1]) }, true],
		["a task that waits", { tasks: [createStartedTask(1)], sessions: [createSession(1, WAITING)] }, false],
		["a start with keepAwake off", { settings: { keepAwake: false } }, false],
	])("whether the runner keeps the machine awake for %s", (_, input, expected) => {
		expect(getSchedule({ tasks, ...input }).shouldKeepAwake).toBe(expected);
	});

	test("a backlog that has been idle for long needs another up, which is known before a task is added", () => {
		const createInput = idleMs => ({ activeBacklogs: [createBacklog("api", { idleSince: NOW - idleMs })] });
		expect(getSchedule({ tasks, ...createInput(HOUR) })).toMatchObject({ actions: ["1 start"], isIdle: false });
		const expected = { actions: [], isIdle: true, hold: expect.stringContaining("No task has run since") };
		expect(getSchedule({ tasks, ...createInput(DAY) })).toMatchObject(expected);
		expect(getSchedule({ tasks: [], ...createInput(DAY) })).toMatchObject(expected);
		expect(getSchedule({ tasks, accounts: [createAccount(NOW + 3 * DAY)] }).isIdle).toBe(false);
	});

	test("a task whose model turns out to be limited is queued again before its prompt is sent", () => {
		const input = { activeBacklogs: [createBacklog("api", { model: null })], accounts: [createAccount(NOW + HOUR)] };
		expect(getSchedule({ ...input, tasks }).actions).toEqual(["1 start"]);
		const started = {
			tasks: [createStartedTask(1, { run: UNDELIVERED })],
			sessions: [createSession(1, { state: "idle" })],
		};
		expect(getSchedule({ ...input, ...started }).actions).toEqual(["1 requeue"]);
		expect(getSchedule(started).actions).toEqual(["1 deliver"]);
	});

	test("a failure that every task would meet holds the backlog until the next up", () => {
		const blocked = createStartedTask(2, { state: "asking", reason: { kind: "blocked" } });
		expect(getSchedule({ tasks: [blocked, ...tasks] })).toMatchObject({ actions: [], isFinished: true });
		const activeBacklogs = [createBacklog("api", { activatedAt: NOW })];
		expect(getSchedule({ tasks: [blocked, ...tasks], activeBacklogs }).actions).toEqual(["2 open"]);
		expect(getSchedule({ tasks, repositories: [] }).hold).toContain("no longer has api");
	});

	test("so do three identical failures in a row", () => {
		const fields = {
			state: "failed",
			reason: { kind: "error", text: "HTTP 400" },
			endedAt: NOW,
			run: { isClosed: true },
		};
		const failed = [2, 3, 4].map(id => createStartedTask(id, fields));
		expect(getSchedule({ tasks: [...failed, ...tasks] }).hold).toContain("3 tasks in a row");
		expect(getSchedule({ tasks: [...failed.slice(1), ...tasks] }).actions).toEqual(["1 start"]);
	});
});

describe("a running task", () => {
	const crashed = { ...STOPPED, log: [{ decision: { code: "crashed" } }] };
	const unfinished = createOutcome("failed", { code: "reopenedUnfinished" });

	test.each([
		["finishes", FINISHED, {}, ["1 evaluate"]],
		["has an outcome that was handled", FINISHED, { run: { handledOutcomeAt: NOW - MINUTE } }, []],
		["gets a bad request", createFailedOutcome({ kind: "other", status: 400 }), {}, ["1 failed error"]],
		["has a dead credential", createFailedOutcome({ kind: "login" }), {}, ["1 asking blocked"]],
		["gives up on an outage", createOutcome("failed", { code: "gaveUp" }), {}, ["1 asking blocked"]],
		["opens a dialog", createOutcome("asking", { code: "asking" }), {}, ["1 asking dialog"]],
		["is interrupted", createOutcome("cancelled", { code: "interrupted" }), {}, ["1 cancelled user"]],
		["is exited by the user", { state: "ended", endedBy: "user" }, {}, ["1 cancelled user"]],
		["is being restarted", crashed, { pane: { dead: false } }, []],
		["has crashed for good", crashed, { pane: { dead: true } }, ["1 failed crash"]],
		["is terminated", STOPPED, {}, ["1 asking stopped"]],
		["was cut off before the latest up", STOPPED, { run: { activatedAt: START_TIME - HOUR } }, ["1 open"]],
		["has just been reopened", unfinished, {}, []],
		["stays idle after a reopening", unfinished, { now: NOW + MINUTE }, ["1 continue"]],
		["is reopened with its wait offered", createOutcome("failed", { code: "offered" }), {}, ["1 continue"]],
		[
			"stalls",
			{ stall: { entry: { decision: { code: "stalled", on: "tool", minutes: 30 } } } },
			{},
			["1 asking stalled"],
		],
		["hangs", { process: "suspended" }, { now: NOW + HOUR }, ["1 asking stalled"]],
	])("that %s", (_, session, { run, ...input }, expected) => {
		const tasks = [createStartedTask(1, { run })];
		expect(getSchedule({ tasks, sessions: [createSession(1, session)], ...input }).actions).toEqual(expected);
	});

	test("follows its omp to another session only after a plan review", () => {
		const switched = createSession(1, { state: "ended", endedBy: "switch" });
		const getActions = (task, log) =>
			getSchedule({ tasks: [task], sessions: [{ ...switched, log }, createSession(2, { key: "key1" })] }).actions;
		expect(getActions(createStartedTask(1), [{ decision: { code: "asking", what: "plan" } }])).toEqual(["1 follow"]);
		expect(getActions(createStartedTask(1), [])).toEqual(["1 cancelled user"]);
		expect(getActions(createStartedTask(1, { state: "cancelled" }), [])).toEqual([]);
	});

	test.each(["asking", "failed", "cancelled"])("was %s, and the user has made it work again", state => {
		const tasks = [createStartedTask(1, { state, reason: { kind: "user" } })];
		expect(getSchedule({ tasks, sessions: [createSession(1)] }).actions).toEqual(["1 running"]);
	});
});

test.each([
	["I read the schema. Postgres or SQLite? Tell me which.", true, "Postgres or SQLite?"],
	["Which database should ledger.ts use?\n\n1. Postgres\n2. SQLite", false, "Which database should ledger.ts use?"],
	["I need two things:\n\n- Which region?\n- A key.", false, "- Which region?"],
	["Why did it fail? A typo.\n\nIt is fixed now.", true, undefined],
	["It now reads `a ? b : c`, and /items?page=2 works.", true, undefined],
	["Fixed.\n\n```\nIs this right?\n```", true, undefined],
	["Fixed. Would you like me to add tests?", true, undefined],
	['Added a "Forgot password?" link', true, undefined],
	["Done. Should I commit this?", true, undefined],
	["Postgres or SQLite?\n\n- One\n- Two\n\nLet me know and I will start.", false, "Postgres or SQLite?"],
	["Do you want me to drop the table or keep it?", true, "Do you want me to drop the table or keep it?"],
	["Here is a plan. Would you like me to start?", false, "Would you like me to start?"],
])("the question in %j", (answer, hasChanges, expected) => {
	expect(findQuestion(answer, hasChanges)).toBe(expected);
});

test("the counts leave out the states that no task has", () => {
	const tasks = ["queued", "done", "asking", "done", "asking", "failed"].map(state => ({ state }));
	expect(formatTaskCounts(tasks)).toBe("2 done, 2 need you, 1 failed, 1 not started");
});

test("a summary has the totals since up, and a dialog causes one at most", () => {
	const createEnded = (id, endedAt, isSummarized) => createTask(id, { state: "done", endedAt, isSummarized });
	const tasks = [createEnded(1, START_TIME - HOUR, true), createEnded(2, NOW, true), createEnded(3, NOW, false)];
	expect(selectSummaryTasks(tasks, [createBacklog()]).map(({ id }) => id)).toEqual([2, 3]);
	const dialog = createTask(4, { state: "asking", reason: { kind: "dialog" }, endedAt: NOW });
	expect(isSummaryDue([tasks[2], dialog], NOW + SECOND)).toBe(false);
	expect(isSummaryDue([dialog], NOW + MINUTE)).toBe(true);
	expect(isSummaryDue([tasks[1], dialog], NOW + MINUTE)).toBe(false);
	expect(isSummaryDue(tasks, NOW)).toBe(true);
});
