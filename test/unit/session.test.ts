// The session reducer, run by the real SessionRuntime with recording effect handlers.

import { describe, expect, test } from "vitest";
import { SessionRuntime } from "../../extension/session-runtime";
import { EMPTY_SESSION_SNAPSHOT } from "../../session/persistence";
import { WILDCARD } from "../../session/prompt-queue";
import { getActivity, getOutcome, shouldKeepAwake } from "../../session/selectors";
import { getTickDelay } from "../../session/tick";
import { DEFAULTS } from "../../settings";
import { DAY, HOUR, MINUTE, SECOND } from "../../time";
import { createAccountUsage, createFailure, createWindow, START_TIME } from "./helpers";

const SONNET = { provider: "anthropic", model: "sonnet" };
const LIMIT = { type: "failed", failures: [createFailure({ retryAfterMs: HOUR })], byUser: false };
const PAUSE = { ...SONNET, cause: "pause", basis: "report", label: "5h", window: "5h", since: START_TIME };
const EMPTY_STORED = {
	snapshot: EMPTY_SESSION_SNAPSHOT,
	...{ prompts: [], otherBranchPromptIds: [], acceptedPromptIds: [], lostTexts: [], log: [] },
};

const createUsage = (windowId, resetsInMs) => ({
	accounts: [createAccountUsage("a", createWindow(windowId, 100, resetsInMs))],
	nextAt: START_TIME + DAY,
});

const createDialog = (what, id = what, isAnswerable = true) => ({ id, what, summary: id, blocks: [], isAnswerable });

function throwDiskFull() {
	throw new Error("the disk is full");
}

class TestSession {
	now = START_TIME;
	/** Each executed effect: "save", a log event's code, an agent command's type, or "send <text>". */
	effects = [];
	saves = [];
	notifications = [];
	errors = [];
	timers = [];

	constructor({ settings = {}, stored = {}, restoreMode = "ifNotDue" } = {}) {
		this.handlers = {
			getContext: () => ({ now: this.now, settings: { ...DEFAULTS, ...settings }, isHeadless: false }),
			save: save => this.saves.push(save) && this.effects.push("save") && "saved",
			writeLog: (_, { code }) => this.effects.push(code),
			notify: ({ entry }) => this.notifications.push(entry),
			commandAgent: (_, { type }) => this.effects.push(type),
			sendPrompt: async ({ text }) => this.effects.push(`send ${text}`),
			readForFailure: async () => createUsage("5h", HOUR),
			readRoutine: () => new Promise(() => {}),
			setTimeout: callback => this.timers.push(callback),
			onStateChange() {},
			logError: action => this.errors.push(action),
		};
		this.runtime = new SessionRuntime(this.handlers);
		this.open(stored, restoreMode);
	}

	get state() {
		return this.runtime.state;
	}

	get sentTexts() {
		return this.effects.flatMap(effect => effect.match(/^send (.*)/s)?.[1] ?? []);
	}

	get droppedTexts() {
		return this.state.log.flatMap(({ decision }) => decision.texts ?? []);
	}

	open(stored, restoreMode) {
		this.runtime.dispatch({ type: "opened", sessionId: "s", stored: { ...EMPTY_STORED, ...stored }, restoreMode });
	}

	emit(event, agent) {
		this.runtime.dispatch({ type: "agent", agent, event });
	}

	/** Returns the effects that `action` causes. */
	capture(action) {
		const count = this.effects.length;
		action();
		return this.effects.slice(count);
	}

	execute(type, text, id = crypto.randomUUID()) {
		const isOmpIdle = this.state.run.status !== "active";
		return this.runtime.executeCommand({ type, text, isOmpIdle, awaitsResponse: true }, id);
	}

	tick(elapsedMs = 0, isUserAway = true) {
		this.now += elapsedMs;
		const agents = [undefined, ...this.state.subagents.keys()];
		const observations = new Map(agents.map(agent => [agent, { isBusy: false, isRunning: agent !== undefined }]));
		this.runtime.dispatch({ type: "tick", observations, isUserAway });
	}

	startRun(text) {
		this.emit({ type: "runStarted", isUserPrompt: true, prompt: text });
		this.emit({ type: "userMessage", text });
		return this;
	}

	endRun(changes = {}, agent = undefined) {
		this.emit({ type: "requestSucceeded", target: SONNET, byUser: false }, agent);
		this.emit({ type: "runEnded", responseText: "done", next: "nothing", ...changes }, agent);
	}

	async hitLimit(agent) {
		this.emit(LIMIT, agent);
		await this.runtime.isWaiting(agent);
		return this;
	}
}

const createWaitingSession = options => new TestSession(options).startRun("task").hitLimit();

describe("the runtime", () => {
	test("saves an attempt before it is sent", async () => {
		const session = await createWaitingSession();
		expect(session.capture(() => session.tick(2 * HOUR))).toEqual(["save", "trying", "resume"]);
	});

	test("executes an event's effects before an event that one of them raises", async () => {
		const session = await createWaitingSession();
		session.handlers.writeLog = (_, { code }) => {
			if (code === "trying") session.execute("cancel");
		};
		expect(session.capture(() => session.tick(2 * HOUR))).toEqual(["save", "resume", "save", "abort", "release"]);
	});

	test("resumes although saving and logging throw", async () => {
		const session = await createWaitingSession();
		Object.assign(session.handlers, { save: throwDiskFull, writeLog: throwDiskFull });
		expect(session.capture(() => session.tick(2 * HOUR))).toEqual(["resume"]);
		expect(session.errors).toHaveLength(2);
	});

	test("sends no resume once another omp has taken the session over", async () => {
		const session = await createWaitingSession();
		session.handlers.save = () => "takenOver";
		expect(session.capture(() => session.tick(2 * HOUR))).toEqual(["movedOn", "release"]);
	});

	test("resumes no subagent after a takeover either, and aborts its parent", async () => {
		const session = new TestSession().startRun("task");
		session.runtime.dispatch({ type: "subagentStarted", agent: "sub" });
		await session.hitLimit("sub");
		session.handlers.save = () => "takenOver";
		expect(session.capture(() => session.tick(2 * HOUR))).toEqual(["movedOn", "release", "abort"]);
	});

	test("uses the retry delay if the usage read fails", async () => {
		const session = new TestSession();
		session.handlers.readForFailure = async () => throwDiskFull();
		await session.hitLimit();
		expect(session.state.episode.phase.wait.block).toMatchObject({ basis: "refusal", resetAt: START_TIME + HOUR });
	});

	test("discards a usage read that a later one has replaced", async () => {
		const session = new TestSession();
		const results = [createUsage("stale", DAY), createUsage("5h", HOUR)];
		session.handlers.readForFailure = async () => results.shift();
		session.emit(LIMIT);
		await session.hitLimit();
		expect(session.state.episode.phase.wait.block.window).toBe("5h");
	});

	test("needs no tick after a run that had no wait", () => {
		const session = new TestSession().startRun("task");
		session.endRun();
		expect(getTickDelay(session.state, session.now)).toBeUndefined();
		expect(session.saves).toEqual([]);
	});
});

describe("the prompt queue", () => {
	function createSessionWithQueue() {
		const session = new TestSession().startRun("task");
		for (const text of ["one", "two"]) session.execute("queue", text, text);
		return session;
	}

	test("runs each prompt after the one before, and logs each run's start and outcome", () => {
		const session = createSessionWithQueue();
		for (const text of ["one", "two"]) {
			session.endRun();
			expect([session.sentTexts.at(-1), getActivity(session.state)]).toEqual([text, "working"]);
			session.startRun(text);
		}
		session.endRun();
		const runEvents = session.state.log.filter(({ decision }) => decision.code !== "queued");
		expect(runEvents.map(({ decision }) => decision.text)).toEqual(["task", "done", "one", "done", "two", "done"]);
		expect(session.state.prompts).toEqual([]);
	});

	test("saves a prompt's text once, and keeps the prompt until it is in the conversation", async () => {
		const session = await createSessionWithQueue().hitLimit();
		session.tick(2 * HOUR);
		session.endRun();
		expect(session.saves.flatMap(({ prompts }) => prompts?.added ?? []).map(({ id }) => id)).toEqual(["one", "two"]);
		expect(session.saves.at(-1).prompts).toEqual({ added: [], sent: ["one"], removed: [] });
		session.startRun("one");
		expect(session.saves.findLast(({ prompts }) => prompts).prompts.removed).toEqual(["one"]);
	});

	test.each([
		["a cap stops the run", session => session.endRun({ isIncomplete: true })],
		["the run fails", session => session.emit({ ...LIMIT, failures: [createFailure({ kind: "other" })] })],
		["the user interrupts the run", session => session.emit({ type: "interrupted" })],
		["the user cancels", session => session.execute("cancel")],
		["the conversation is cleared", session => session.runtime.dispatch({ type: "cleared" })],
		["the user moves to another branch", session => session.open({ prompts: session.state.prompts }, "ifNotDue")],
	])("is dropped and logged when %s", (_, stopWork) => {
		const session = createSessionWithQueue();
		stopWork(session);
		session.startRun("unrelated").endRun();
		expect([session.sentTexts, session.droppedTexts]).toEqual([[], ["one", "two"]]);
	});

	test("is dropped when another omp has taken the session over", () => {
		const session = createSessionWithQueue();
		session.handlers.save = () => "takenOver";
		session.endRun();
		expect([session.sentTexts, session.droppedTexts]).toEqual([[], ["one", "two"]]);
	});

	test.each([
		["starts no run", session => session.tick(10 * SECOND)],
		["rejects it", session => session.runtime.dispatch({ type: "promptRejected", id: "one", error: "no API key" })],
	])("fails, with a notification, if omp is sent a prompt and %s", (_, refusePrompt) => {
		const session = createSessionWithQueue();
		session.endRun();
		refusePrompt(session);
		session.tick(MINUTE);
		expect([session.sentTexts, session.droppedTexts]).toEqual([["one"], ["one", "two"]]);
		expect(session.notifications).toEqual([getOutcome(session.state)]);
		expect(getOutcome(session.state).decision.code).toBe("promptNotStarted");
	});

	test("waits for a background subagent, and for the run that takes its result", async () => {
		const session = createSessionWithQueue();
		session.runtime.dispatch({ type: "subagentStarted", agent: "sub" });
		await session.hitLimit("sub");
		session.endRun({ next: "awaitJobs" });
		session.tick(2 * HOUR);
		session.endRun({}, "sub");
		session.tick(SECOND);
		expect(session.sentTexts).toEqual([]);
		session.emit({ type: "runStarted", isUserPrompt: false });
		session.endRun();
		expect(session.sentTexts).toEqual(["one"]);
	});

	test("refuses a prompt that cannot be saved, and a repeated id", async () => {
		const session = createSessionWithQueue();
		expect(await session.execute("queue", "one", "one")).toEqual({ kind: "duplicate" });
		session.handlers.save = () => "failed";
		expect(await session.execute("queue", "three")).toEqual({ kind: "notSaved" });
		expect(session.state.prompts.map(({ text }) => text)).toEqual(["one", "two"]);
	});

	test.each([
		["could not be saved", "queue", handlers => (handlers.save = () => "failed"), "notSaved"],
		["omp rejected", "send", handlers => (handlers.sendPrompt = async () => throwDiskFull()), "notDelivered"],
	])("accepts the id of a prompt that %s again", async (_, type, injectFailure, kind) => {
		const session = type === "queue" ? createSessionWithQueue() : new TestSession();
		const handlers = { ...session.handlers };
		injectFailure(session.handlers);
		expect(await session.execute(type, "three", "id")).toMatchObject({ kind });
		Object.assign(session.handlers, handlers);
		session.execute(type, "three", "id");
		expect(session.state.prompts.at(-1)?.text).toBe("three");
	});

	test.each(["send", "queue"])("%s is refused once another omp has taken the session over", async type => {
		const session = new TestSession().startRun("task");
		session.handlers.save = () => "takenOver";
		const error = expect.stringContaining("another omp");
		expect(await session.execute(type, "one")).toEqual({ kind: "notDelivered", error });
		expect([session.sentTexts, session.state.acceptedPromptIds.size]).toEqual([[], 0]);
	});

	test.each([
		["Ask ^opus:hi first", `Ask ${WILDCARD} first`, true],
		["Use KEY=hunter2, then ^opus:hi", `Use KEY=$$KEY_AB12:L$$, then ${WILDCARD}`, true],
		["Ask ^opus:hi first", `Ask ${WILDCARD} later`, false],
		["Deploy it now", "Deploy it", false],
		["Deploy it", "Deploy it now", false],
	])("%j counts as delivered by the message %j: %s", (prompt, message, isDelivered) => {
		const session = new TestSession();
		session.execute("send", prompt);
		session.startRun(message);
		expect(session.state.prompts).toHaveLength(isDelivered ? 0 : 1);
	});

	test("goes on past a message that the user took back out of omp's queue", () => {
		const session = createSessionWithQueue();
		session.execute("send", "withdrawn");
		session.endRun();
		session.tick(10 * SECOND);
		expect([session.sentTexts, session.droppedTexts]).toEqual([["withdrawn", "one"], ["withdrawn"]]);
	});

	const storedQueue = { prompts: [{ id: "1", text: "one", mode: "followUp" }], isLastRunComplete: true };

	test("goes on after an unattended reopening", () => {
		const session = new TestSession({ stored: storedQueue, restoreMode: "evenIfOverdue" });
		expect(getActivity(session.state)).toBe("working");
		session.tick();
		expect(session.sentTexts).toEqual(["one"]);
	});

	const storedMessage = { prompts: [{ id: "1", text: "one", mode: "steer" }], wasCutOff: true };

	test("sends a message that an interrupted run did not take, after that run if omp restores it", () => {
		const [plain, restored] = [0, 1].map(
			() => new TestSession({ stored: storedMessage, restoreMode: "evenIfOverdue" }),
		);
		for (const session of [plain, restored]) session.tick(SECOND);
		restored.emit({ type: "runStarted", isUserPrompt: false });
		for (const session of [plain, restored]) session.tick(MINUTE);
		expect([plain.sentTexts, restored.sentTexts]).toEqual([["one"], []]);
		restored.endRun();
		expect(restored.sentTexts).toEqual(["one"]);
	});

	test("stays an offer after a further, unattended reopening", () => {
		const { snapshot } = new TestSession({ stored: storedQueue }).saves.at(-1);
		const session = new TestSession({ stored: { ...storedQueue, snapshot }, restoreMode: "evenIfOverdue" });
		session.tick(MINUTE);
		expect([session.sentTexts, getOutcome(session.state).decision.code]).toEqual([[], "queueOffered"]);
	});

	test("stays an offer through the user's other prompts, queued ones included", () => {
		const session = new TestSession({ stored: storedQueue }).startRun("unrelated");
		session.execute("queue", "two");
		session.endRun();
		session.startRun("two").endRun();
		session.tick(MINUTE);
		expect([session.sentTexts, session.droppedTexts, getActivity(session.state)]).toEqual([["two"], [], "idle"]);
		session.execute("resume");
		session.tick();
		expect(session.sentTexts).toEqual(["two", "one"]);
	});

	test("offers a message that an interrupted run did not take", () => {
		const session = new TestSession({ stored: storedMessage });
		expect(getOutcome(session.state).decision.code).toBe("queueOffered");
	});

	test.each([
		["an offered queue", storedQueue],
		["an interrupted run", { ...storedQueue, isLastRunComplete: false, wasCutOff: true }],
	])("says that a prompt behind %s does not run by itself", async (_, stored) => {
		expect(await new TestSession({ stored }).execute("queue", "two")).toEqual({
			kind: "queued",
			behind: "stoppedWork",
		});
	});

	test("is only offered after any other reopening", () => {
		const session = new TestSession({ stored: storedQueue });
		session.tick(MINUTE);
		expect([session.sentTexts, getOutcome(session.state).decision.code]).toEqual([[], "queueOffered"]);
		session.execute("resume");
		session.tick();
		expect(session.sentTexts).toEqual(["one"]);
	});
});

describe("cancellation and pauses", () => {
	test("after a cancel, no agent's failure starts a wait until the user sends a message", async () => {
		const session = await createWaitingSession();
		session.execute("cancel");
		session.runtime.dispatch({ type: "subagentStarted", agent: "sub" });
		for (const agent of [undefined, "sub"]) {
			expect(session.capture(() => session.emit(LIMIT, agent))).toContain("notWaiting");
		}
		await session.startRun("again").hitLimit();
		expect(session.state.episode.phase.kind).toBe("waiting");
	});

	test("a message lifts a subagent's pause for the whole session, and its outcome says so", async () => {
		const session = new TestSession().startRun("task");
		const resetAt = START_TIME + HOUR;
		session.runtime.dispatch({ type: "subagentStarted", agent: "sub" });
		session.runtime.dispatch({ type: "episode", agent: "sub", event: { type: "pause", block: { ...PAUSE, resetAt } } });
		expect(await session.execute("send", "go on")).toMatchObject({ kind: "steered", liftsPauseUntil: resetAt });
		expect(session.state.pauseOverrides).toEqual({ "5h": resetAt });
	});

	test.each([
		[
			"a pause of a background subagent whose parent is idle",
			"pause",
			session => session.endRun({ next: "awaitJobs" }),
		],
		["a subagent's pause before paid usage", "paid", () => {}],
	])("a message does not lift %s", (_, cause, prepare) => {
		const session = new TestSession().startRun("task");
		const block = { ...PAUSE, cause, resetAt: START_TIME + HOUR };
		session.runtime.dispatch({ type: "subagentStarted", agent: "sub" });
		session.runtime.dispatch({ type: "episode", agent: "sub", event: { type: "pause", block } });
		prepare(session);
		session.runtime.dispatch({ type: "userInput", isMessage: true });
		expect(session.state.subagents.get("sub").episode.phase.kind).toBe("waiting");
		expect(session.state.pauseOverrides).toEqual({});
	});

	test("a restored wait is held to maxWaitHours", async () => {
		const { snapshot } = (await createWaitingSession()).saves.at(-1);
		const session = new TestSession({ stored: { snapshot, wasCutOff: true }, settings: { maxWaitHours: 0.5 } });
		expect(getOutcome(session.state).decision).toMatchObject({ code: "overLimit", setting: "maxWaitHours" });
	});
});

test("the log holds the start of a prompt, with its secrets redacted", () => {
	const session = new TestSession();
	session.emit({ type: "runStarted", isUserPrompt: true, prompt: "Deploy with token=abc123def456" });
	expect(session.state.log.at(-1).decision).toEqual({ code: "started", text: "Deploy with token=[redacted]" });
});

describe("command outcomes", () => {
	test("resume resolves with the provider's response to the attempt", async () => {
		const session = await createWaitingSession();
		const rejected = session.execute("resume");
		session.tick();
		session.emit(LIMIT);
		expect(await rejected).toMatchObject({ kind: "rejected", event: { code: "stillBlocked" } });
		const succeeded = session.execute("resume");
		session.tick();
		session.emit({ type: "responseStarted" });
		session.timers.at(-1)();
		expect(await succeeded).toEqual({ kind: "succeeded", command: "resume" });
	});

	test("send times out if there is no response", async () => {
		const session = new TestSession();
		const outcome = session.execute("send", "hello");
		session.timers[0]();
		expect(await outcome).toMatchObject({ kind: "timedOut", command: "send" });
	});
});

describe("approvals and questions", () => {
	const setDialogs = (session, dialogs, agent) => session.emit({ type: "dialogsChanged", dialogs }, agent);
	const answerApproval = (session, approvalId, commandId = "command") =>
		session.runtime.executeCommand({ type: "answerApproval", answer: { approvalId, isApproved: true } }, commandId);

	test("messages are saved and held until every approval has closed, a subagent's included", async () => {
		const session = new TestSession().startRun("task");
		session.runtime.dispatch({ type: "subagentStarted", agent: "sub" });
		setDialogs(session, [createDialog("approval", "a"), createDialog("approval", "b")]);
		setDialogs(session, [createDialog("approval", "c")], "sub");
		expect(await session.execute("send", "yes")).toEqual({ kind: "held", behind: "approval" });
		await session.execute("send", "please");
		expect(session.saves.at(-1).prompts.added).toMatchObject([{ text: "please" }]);
		setDialogs(session, [createDialog("approval", "b")]);
		setDialogs(session, []);
		session.tick(MINUTE);
		expect(session.sentTexts).toEqual([]);
		session.emit({ type: "closed" }, "sub");
		expect(session.sentTexts).toEqual(["yes", "please"]);
	});

	test("a message that cannot be saved is refused, and not held", async () => {
		const session = new TestSession().startRun("task");
		setDialogs(session, [createDialog("approval")]);
		session.handlers.save = throwDiskFull;
		expect(await session.execute("send", "yes")).toEqual({ kind: "notSaved" });
		setDialogs(session, []);
		expect(session.sentTexts).toEqual([]);
	});

	test("an unidentified dialog holds a message during a run", async () => {
		const session = new TestSession().startRun("task");
		setDialogs(session, [createDialog("dialog")]);
		expect(await session.execute("send", "yes")).toEqual({ kind: "held", behind: "dialog" });
	});

	test("a new message answers a question, and a held one does not", async () => {
		const session = new TestSession().startRun("task");
		setDialogs(session, [createDialog("approval"), createDialog("question")]);
		await session.execute("send", "held");
		setDialogs(session, [createDialog("question")]);
		expect(await session.execute("send", "Redis")).toEqual({ kind: "questionAnswered" });
		expect(session.sentTexts).toEqual(["Redis"]);
		setDialogs(session, []);
		expect(session.sentTexts).toEqual(["Redis", "held"]);
	});

	test.each([
		["its run has started", session => session.emit({ type: "runStarted" })],
		["no run has started in time", session => session.tick(MINUTE)],
	])("after a plan review, a message is sent once %s", async (_, releaseHold) => {
		const session = new TestSession().startRun("task");
		session.endRun();
		setDialogs(session, [createDialog("plan")]);
		expect(await session.execute("queue", "later")).toMatchObject({ kind: "queued" });
		expect(await session.execute("send", "now")).toEqual({ kind: "held", behind: "plan" });
		session.tick(MINUTE);
		setDialogs(session, []);
		session.tick(SECOND);
		expect(session.sentTexts).toEqual([]);
		releaseHold(session);
		expect(session.sentTexts).toEqual(["now"]);
	});

	test("a held message follows a plan that omp executes in a new session", async () => {
		const session = new TestSession();
		setDialogs(session, [createDialog("plan")]);
		await session.execute("send", "also add tests");
		session.runtime.dispatch({ type: "opened", sessionId: "new", stored: EMPTY_STORED, restoreMode: "ifNotDue" });
		expect(session.saves.at(-1).prompts.added).toHaveLength(1);
		expect(session.sentTexts).toEqual([]);
		session.emit({ type: "runStarted" });
		expect(session.sentTexts).toEqual(["also add tests"]);
	});

	test("an answer goes to the agent that asked, and is logged", async () => {
		const session = new TestSession().startRun("task");
		const commands = [];
		session.handlers.commandAgent = (agent, { answer }) => commands.push([agent, answer.approvalId]);
		setDialogs(session, [createDialog("approval", "a")]);
		setDialogs(session, [createDialog("approval", "b")], "sub");
		const outcome = answerApproval(session, "b");
		expect(commands).toEqual([["sub", "b"]]);
		session.emit({ type: "approvalAnswered", what: "approval", isApproved: true, commandId: "command" }, "sub");
		expect(await outcome).toEqual({ kind: "answered", isApproved: true });
		expect(session.state.log.at(-1)).toMatchObject({ subagent: "sub", decision: { code: "answered", by: "command" } });
	});

	test("an answer is refused for another id, a question, an approval that only omp can answer, or a lost race", async () => {
		const session = new TestSession().startRun("task");
		setDialogs(session, [
			createDialog("approval", "a"),
			createDialog("approval", "b", false),
			createDialog("question"),
		]);
		expect(await answerApproval(session, "old")).toEqual({ kind: "approvalClosed" });
		expect(await answerApproval(session, "question")).toEqual({ kind: "approvalClosed" });
		expect(await answerApproval(session, "b")).toEqual({ kind: "notAnswerable" });
		expect(session.effects).not.toContain("answerApproval");
		const outcome = answerApproval(session, "a");
		session.emit({ type: "answerRejected", commandId: "command" });
		expect(await outcome).toEqual({ kind: "approvalClosed" });
	});

	test("parallel approvals send one notification at a time", () => {
		const session = new TestSession().startRun("task");
		setDialogs(session, [createDialog("approval", "a"), createDialog("approval", "b")]);
		session.tick(MINUTE);
		setDialogs(session, [createDialog("approval", "b")]);
		expect(session.notifications).toHaveLength(1);
		session.tick(MINUTE);
		expect(session.notifications.map(({ decision }) => decision.text)).toEqual(["a", "b"]);
	});
});

describe("deferred notifications", () => {
	test("a subagent's approval does not displace its parent's question, and each is sent once", () => {
		const session = new TestSession().startRun("task");
		session.runtime.dispatch({ type: "subagentStarted", agent: "sub" });
		session.emit({ type: "dialogsChanged", dialogs: [createDialog("question")] });
		session.emit({ type: "dialogsChanged", dialogs: [createDialog("approval")] }, "sub");
		session.tick(MINUTE, false);
		expect(session.notifications).toEqual([]);
		session.tick(MINUTE);
		session.tick(MINUTE);
		expect(session.notifications.map(({ decision }) => decision.what)).toEqual(["question", "approval"]);
	});

	test("a dialog that is closed in time sends none", () => {
		const session = new TestSession().startRun("task");
		session.emit({ type: "dialogsChanged", dialogs: [createDialog("question")] });
		session.emit({ type: "dialogsChanged", dialogs: [] });
		session.tick(MINUTE);
		expect(session.notifications).toEqual([]);
	});
});

describe("stalls", () => {
	const BASH = { kind: "tool", text: "make" };
	const getStallCause = ({ state }) => state.progress.stall?.entry.decision.on;

	function createRunningSession(stallMinutes = 1) {
		const session = new TestSession({ settings: { stallMinutes } }).startRun("task");
		session.tick();
		return session;
	}

	function tickFor(session, seconds, beforeTick = () => {}) {
		for (let count = 1; count <= seconds; count++) {
			beforeTick(count);
			session.tick(SECOND);
		}
	}

	test("silence is marked after stallMinutes, is notified once, and is cleared by output", () => {
		const session = createRunningSession();
		session.emit({ type: "progress", step: BASH, hasOutput: true });
		tickFor(session, 59);
		expect(getStallCause(session)).toBeUndefined();
		tickFor(session, 600);
		expect(session.state.progress.stall.since).toBe(START_TIME);
		expect(session.notifications.map(({ decision }) => decision)).toMatchObject([{ on: "tool", text: "make" }]);
		session.emit({ type: "progress", step: BASH, hasOutput: true });
		expect(getStallCause(session)).toBeUndefined();
	});

	test.each([
		["a suspend", session => session.tick(8 * HOUR), 30],
		["a dialog", session => session.emit({ type: "dialogsChanged", dialogs: [createDialog("plan")] }), 600],
		["a wait", session => session.emit({ ...LIMIT, type: "ompRetryScheduled", until: START_TIME + HOUR }), 600],
		["omp's retry delay", session => session.emit({ type: "progress", step: { kind: "retryDelay" } }), 600],
	])("%s does not count", (_, begin, seconds) => {
		const session = createRunningSession();
		begin(session);
		tickFor(session, seconds);
		expect(getStallCause(session)).toBeUndefined();
	});

	test("failing calls are a stall although they have output, and a long command after them is not", () => {
		const emitOutput = (session, count) =>
			session.emit({ type: "progress", step: BASH, hasOutput: true, failures: { count, last: BASH } });
		const failing = createRunningSession();
		tickFor(failing, 90, count => emitOutput(failing, count));
		const printing = createRunningSession();
		tickFor(printing, 90, count => emitOutput(printing, Math.min(count, 5)));
		expect([failing, printing].map(getStallCause)).toEqual(["failures", undefined]);
	});

	test("stallMinutes 0 turns it off", () => {
		const session = createRunningSession(0);
		tickFor(session, 600);
		expect(getStallCause(session)).toBeUndefined();
	});
});

test("a dead credential is a failure with one notification, which keeps its queue and lets the machine sleep", () => {
	const session = new TestSession().startRun("task");
	session.execute("queue", "next");
	for (const byUser of [true, false]) {
		session.emit({ type: "failed", failures: [createFailure({ kind: "credential" })], byUser });
		session.tick(MINUTE);
	}
	expect([getActivity(session.state), getOutcome(session.state).decision.code]).toEqual(["idle", "failed"]);
	expect(session.notifications).toHaveLength(1);
	expect(shouldKeepAwake(session.state, session.now)).toBe(false);
	expect(getTickDelay(session.state, session.now)).toBe(SECOND);
	expect(session.droppedTexts).toEqual([]);
	session.tick(DAY);
	expect(session.droppedTexts).toEqual(["next"]);
	expect(getTickDelay(session.state, session.now)).toBeUndefined();
});

test("a prompt that was accepted after a failed run, just before omp ended, is offered", () => {
	const stored = { prompts: [{ id: "1", text: "next", mode: "followUp" }], isLastRunComplete: false, wasCutOff: false };
	const session = new TestSession({ stored, restoreMode: "evenIfOverdue" });
	session.tick(MINUTE);
	expect([getOutcome(session.state).decision.code, session.sentTexts]).toEqual(["queueOffered", []]);
});

test("a subagent's attempt that was cut off passes to its parent, whose resume names the subagents that are gone", async () => {
	const first = new TestSession().startRun("task");
	for (const agent of ["Lost", "Restored"]) {
		first.runtime.dispatch({ type: "subagentStarted", agent });
		await first.hitLimit(agent);
	}
	first.tick(2 * HOUR);
	const { snapshot } = first.saves.at(-1);
	expect(snapshot).toMatchObject({ wait: { stage: "trying" }, subagentIds: ["Lost", "Restored"] });

	const overdue = { ...snapshot, wait: { ...snapshot.wait, stage: "waiting", dueAt: START_TIME - HOUR } };
	const session = new TestSession({ stored: { snapshot: overdue }, restoreMode: "evenIfOverdue" });
	// omp restores its subagents some seconds after the session has opened.
	expect(session.capture(() => session.tick(5 * SECOND))).not.toContain("resume");
	const commands = [];
	session.handlers.commandAgent = (_, command) => commands.push(command);
	session.runtime.dispatch({ type: "subagentStarted", agent: "Restored" });
	session.tick(MINUTE);
	expect(commands).toMatchObject([{ type: "resume", lostSubagentIds: ["Lost"] }]);
	session.endRun();
	expect(session.saves.at(-1).snapshot).toMatchObject({ wait: null, subagentIds: undefined });
});
