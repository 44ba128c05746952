import { existsSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { formatPreflightFindings } from "../../cli/preflight-lines";
import { createDeadlineBlock, findReserveBlock } from "../../episode/budget";
import { applyDeadline, parseDeadline } from "../../launch/deadline";
import { isLongWait } from "../../notify/notification";
import { isExemptFromReserve, isPastDeadline } from "../../session/budget";
import { reduceSession } from "../../session/reducer";
import { getSessionWaitView, shouldKeepAwake } from "../../session/selectors";
import { INITIAL_SESSION } from "../../session/state";
import { DEFAULTS } from "../../settings";
import {
	getDeadline,
	NO_DEADLINES,
	readDeadlines,
	requireReadableDeadlines,
	writeDeadlines,
} from "../../store/deadlines";
import { findHold } from "../../tasks/holds";
import { DAY, HOUR, MINUTE } from "../../time";
import { createTempDirectory } from "./helpers";

/** A Sunday, in the local time zone. */
const NOW = new Date(2027, 0, 10, 23, 0).getTime();
const MODEL = { provider: "anthropic", model: "sonnet" };

function createAccount(weeklyPercent) {
	const fields = { exhausted: false, scope: { shared: true } };
	const windows = [
		{ id: "5h", label: "5 Hour", percent: 95, durationMs: 5 * HOUR, resetsAt: NOW + HOUR, ...fields },
		{ id: "7d", label: "7 Day", percent: weeklyPercent, durationMs: 7 * DAY, resetsAt: NOW + 3 * DAY, ...fields },
	];
	return { id: "a", name: "a", provider: "anthropic", windows };
}

const RESERVE_BLOCK = findReserveBlock(20, MODEL, [createAccount(80)], NOW);

function createSession(settings = {}) {
	const session = { state: INITIAL_SESSION, now: NOW };
	session.dispatch = event => {
		const context = { now: session.now, settings: { ...DEFAULTS, ...settings }, isHeadless: false };
		const { state, effects } = reduceSession(session.state, event, context);
		session.state = state;
		return effects.flatMap(effect => effect.command?.type ?? []);
	};
	session.pause = (block, agent) => session.dispatch({ type: "episode", agent, event: { type: "pause", block } });
	session.emit = event => session.dispatch({ type: "agent", event });
	session.tick = observation => session.dispatch({ type: "tick", observations: new Map([[undefined, observation]]) });
	session.emit({ type: "runStarted", isUserPrompt: false });
	return session;
}

describe("weeklyReservePercent", () => {
	test("counts only windows longer than a day, on every account", () => {
		expect(RESERVE_BLOCK).toMatchObject({ cause: "reserve", window: "7d", resetAt: NOW + 3 * DAY });
		expect(findReserveBlock(20, MODEL, [createAccount(79)], NOW)).toBeUndefined();
		expect(findReserveBlock(20, MODEL, [createAccount(90), createAccount(31)], NOW)).toBeUndefined();
		expect(findReserveBlock(20, MODEL, [createAccount(90)], NOW + 3 * DAY)).toBeUndefined();
	});

	test("a message lifts it for the main agent's current run only", () => {
		const session = createSession();
		session.dispatch({ type: "subagentStarted", agent: "sub" });
		session.pause(RESERVE_BLOCK);
		session.pause(RESERVE_BLOCK, "sub");
		session.dispatch({ type: "userInput", isMessage: true });
		expect(session.tick({})).toEqual(["resume"]);
		session.emit({ type: "requestSucceeded", target: MODEL });
		expect(isExemptFromReserve(session.state, undefined, false)).toBe(true);
		expect(isExemptFromReserve(session.state, "sub", false)).toBe(false);
		expect(session.state.subagents.get("sub").episode.phase.kind).toBe("waiting");
		session.emit({ type: "runEnded", responseText: "DONE", next: "nothing" });
		expect(isExemptFromReserve(session.state, undefined, true)).toBe(false);
	});

	test("a prompt from omp's own queue ends the exemption", () => {
		const session = createSession();
		session.pause(RESERVE_BLOCK);
		session.dispatch({ type: "userInput", isMessage: true });
		session.emit({ type: "userMessage", text: "Finish this one" });
		expect(isExemptFromReserve(session.state, undefined, false)).toBe(true);
		session.emit({ type: "userMessage", text: "Write the summary" });
		expect(isExemptFromReserve(session.state, undefined, false)).toBe(false);
	});

	test("aborts the run if maxWaitHours forbids the wait", () => {
		expect(createSession({ maxWaitHours: 1 }).pause(RESERVE_BLOCK)).toContain("abort");
	});

	test("holds the backlog until the reset", () => {
		const context = {
			now: NOW,
			repository: {},
			tasks: [],
			sessions: [],
			model: "anthropic/sonnet",
			backlog: { activatedAt: NOW },
			settings: { ...DEFAULTS, weeklyReservePercent: 20 },
		};
		expect(findHold({ ...context, accounts: [createAccount(79)] })).toBeUndefined();
		expect(findHold({ ...context, accounts: [createAccount(80)] })).toMatchObject({
			text: "weeklyReservePercent (20) keeps the rest of 7 Day, until Wed 23:00.",
			isTemporary: true,
		});
	});
});

describe("up --until", () => {
	test.each([
		"07:00",
		"7:00",
		"7am",
		" 7 AM ",
		"mon 7am",
		"tomorrow 7am",
		"in 8 hours",
		"2027-01-11 07:00",
		"2027-01-11T07:00",
	])("parses %j", text => expect(parseDeadline(text, NOW)).toBe(NOW + 8 * HOUR));

	test.each(["", "7", "25:00", "13pm", "soon", "tomorrow", "7am please", "7am-9am", "2027-02-30 07:00"])(
		"rejects %j",
		text => expect(() => parseDeadline(text, NOW)).toThrow("is not a time"),
	);

	test("rejects a date in the past", () => {
		expect(() => parseDeadline("2027-01-09 07:00", NOW)).toThrow("is in the past");
	});

	test("a plain up removes only a deadline that has passed, and only for its names", () => {
		const deadlines = applyDeadline(NO_DEADLINES, undefined, NOW + HOUR, NOW);
		expect(applyDeadline(deadlines, undefined, undefined, NOW)).toEqual(deadlines);
		expect(applyDeadline(deadlines, undefined, null, NOW)).toEqual(NO_DEADLINES);
		expect(applyDeadline(deadlines, undefined, undefined, NOW + DAY)).toEqual(NO_DEADLINES);
		const continued = applyDeadline(deadlines, ["api"], undefined, NOW + DAY);
		expect(["api", "web"].map(name => getDeadline(continued, name))).toEqual([undefined, NOW + HOUR]);
	});

	test("a file that cannot be read pauses the work, until a command replaces the deadline", () => {
		const directory = createTempDirectory();
		const path = join(directory, "deadlines.json");
		writeFileSync(path, '{"version":1,"def');
		utimesSync(path, 1000, 1000);
		expect(getDeadline(readDeadlines(directory), "api")).toBe(1_000_000);
		expect(() => requireReadableDeadlines(directory, false)).toThrow(/deadlines\.json.*damaged.*--no-until/);
		expect(() => requireReadableDeadlines(directory, true)).not.toThrow();
		writeFileSync(path, '{"version":2}');
		expect(() => requireReadableDeadlines(directory, true)).toThrow("later release");
		writeDeadlines(directory, applyDeadline(readDeadlines(directory), undefined, null, NOW));
		expect([existsSync(path), readDeadlines(directory)]).toEqual([false, NO_DEADLINES]);
	});

	test("its pause outlasts every setting, and ends when the deadline is removed", () => {
		const session = createSession({ enabled: false, maxWaitHours: 0 });
		session.pause(createDeadlineBlock(MODEL, NOW, NOW));
		session.now += 30 * DAY;
		expect(session.tick({ isPastDeadline: true })).toEqual([]);
		expect(getSessionWaitView(session.state)).toMatchObject({ stage: "deadline", dueAt: null });
		expect(shouldKeepAwake(session.state, session.now)).toBe(false);
		expect(session.tick({ isPastDeadline: false })).toEqual(["resume"]);
	});

	test("only a message after the deadline exempts a run and its new subagents", () => {
		const session = createSession();
		const deadline = NOW + MINUTE;
		session.dispatch({ type: "userInput", isMessage: true });
		session.now += HOUR;
		expect(isPastDeadline(session.state, undefined, deadline, session.now)).toBe(true);
		session.dispatch({ type: "userInput", isMessage: true });
		session.dispatch({ type: "subagentStarted", agent: "sub" });
		for (const agent of [undefined, "sub"])
			expect(isPastDeadline(session.state, agent, deadline, session.now)).toBe(false);
	});
});

test("a wait is long if it exceeds a day", () => {
	const createEntry = delayMs => ({ at: NOW, decision: { code: "blocked", dueAt: NOW + delayMs } });
	expect([DAY, DAY + MINUTE].map(delayMs => isLongWait(createEntry(delayMs)))).toEqual([false, true]);
});

test("the preflight check lists each finding once", () => {
	const createResult = (name, risks) => ({ name, settings: DEFAULTS, provider: "anthropic", risks });
	const results = [createResult("api", ["It asks."]), createResult("web", ["It asks."]), createResult("docs", [])];
	expect(formatPreflightFindings(results, [createAccount(31)], NOW)).toEqual([
		"Quota used by a: 5 Hour 95% (resets Mon 00:00), 7 Day 31% (resets Wed 23:00).",
		"Pushes: not set up. ntfyUrl sends them to your phone.",
		"api, web: It asks.",
	]);
});
