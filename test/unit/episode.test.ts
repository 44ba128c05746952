import { describe, expect, test } from "vitest";
import { getEventTraits } from "../../episode/event-traits";
import { findPauseBlock } from "../../episode/pause";
import { reduceEpisode } from "../../episode/reducer";
import { createSnapshot } from "../../episode/snapshot";
import { INITIAL_EPISODE } from "../../episode/state";
import { isActivePhase } from "../../episode/transition";
import { DEFAULTS } from "../../settings";
import { DAY, HOUR, MINUTE, SECOND } from "../../time";
import { createAccountUsage, createFailure, createWindow, START_TIME } from "./helpers";

const SONNET = { provider: "anthropic", model: "sonnet" };
const GPT = { provider: "openai", model: "gpt" };
const OVERLOAD = { kind: "transient", status: 529 };
const EXHAUSTED = createAccountUsage("a", createWindow("5h", 100, HOUR));
const RESET = START_TIME + HOUR;

/** Drives the episode reducer. Each method returns the effects' types, with a log effect as its event's code. */
class Episode {
	state = INITIAL_EPISODE;
	now = START_TIME;
	failsOnOutage = false;
	isCancelled = false;
	decisions = [];

	constructor(settings = {}) {
		this.settings = { ...DEFAULTS, marginSeconds: 0, ...settings };
	}

	get phase() {
		return this.state.phase.kind;
	}

	get notifications() {
		return this.decisions.flatMap(decision => getEventTraits(decision).notification ?? []);
	}

	get dueIn() {
		return this.state.phase.wait.dueAt - this.now;
	}

	send(type, overrides = {}) {
		const { state, effects } = reduceEpisode(this.state, { type, ...overrides }, this);
		this.state = state;
		// The session reducer owns the cancellation.
		this.isCancelled ||= effects.some(effect => effect.type === "cancelWaits") || overrides.by === "command";
		this.decisions.push(...effects.flatMap(({ decision }) => decision ?? []));
		return effects.map(({ type, decision }) => decision?.code ?? type);
	}

	failure(overrides) {
		return createFailure({ requestedAt: this.now, at: this.now, ...overrides });
	}

	fail(overrides = {}, byUser = false) {
		return this.send("failed", { failures: [this.failure(overrides)], byUser });
	}

	confirm(...accounts) {
		const problem = accounts.length > 0 ? undefined : "failed";
		return this.send("usageConfirmed", { results: [{ accounts, problem, nextAt: this.now + 5 * MINUTE }] });
	}

	report(...accounts) {
		return this.send("usagePolled", { results: [{ ...SONNET, accounts, nextAt: this.now + 5 * MINUTE }] });
	}

	tick(at = this.now, observation = {}) {
		this.now = at;
		return this.send("tick", { observation: { isBusy: false, isRunning: false, ...observation } });
	}

	succeed(byUser = false, target = SONNET) {
		return this.send("requestSucceeded", { target, byUser });
	}

	/** Fails each attempt when it is due, until `shouldStop` returns true. Returns the delay before each. */
	failAttempts(overrides, shouldStop = () => false) {
		const gaps = [];
		while (this.phase === "waiting" && !shouldStop(gaps)) {
			if (gaps.length > 10_000) throw new Error("The episode did not end within 10,000 attempts.");
			gaps.push(this.dueIn);
			this.tick(this.now + this.dueIn);
			this.fail(overrides);
			if (this.phase === "confirming") this.confirm();
		}
		return gaps;
	}
}

function createWaitingEpisode(settings = {}) {
	const episode = new Episode(settings);
	episode.fail({ retryAfterMs: HOUR });
	episode.confirm(EXHAUSTED);
	return episode;
}

function createTwoAccountEpisode() {
	const episode = new Episode();
	episode.fail({ credentialId: 2, retryAfterMs: DAY });
	episode.confirm(
		{ ...EXHAUSTED, credentialId: 1 },
		{ ...createAccountUsage("b", createWindow("7d", 100, DAY)), credentialId: 2 },
	);
	return episode;
}

function createAttemptingEpisode(settings = {}) {
	const episode = createWaitingEpisode(settings);
	episode.tick(RESET);
	return episode;
}

function createOutageEpisode() {
	const episode = new Episode();
	episode.fail(OVERLOAD);
	return episode;
}

function createOmpWaitingEpisode(settings = {}) {
	const episode = new Episode(settings);
	episode.send("ompRetryScheduled", { failures: [createFailure({ retryAfterMs: HOUR })], until: RESET + SECOND });
	episode.confirm(EXHAUSTED);
	return episode;
}

describe("with nothing pending", () => {
	test("a limit is saved, checked against the report, and notified", () => {
		const episode = new Episode();
		expect(episode.fail({ retryAfterMs: HOUR })).toEqual(["confirm"]);
		expect(episode.confirm(EXHAUSTED)).toEqual(["blocked"]);
	});

	test("an outage needs no report", () => {
		expect(new Episode().fail(OVERLOAD)).toEqual(["blocked"]);
	});

	test("a non-retryable error ends the run", () => {
		expect(new Episode().fail({ kind: "other" })).toEqual(["failed", "release"]);
	});

	test("an outage is left with outageHours 0, and by a headless run that has had no response", () => {
		expect(new Episode({ outageHours: 0 }).fail(OVERLOAD)).toContain("failed");
		expect(Object.assign(new Episode(), { failsOnOutage: true }).fail(OVERLOAD)).toContain("failed");
	});

	test("with auto-resume off, a limit is only recorded", () => {
		expect(new Episode({ enabled: false }).fail()).toEqual(["notWaiting", "release"]);
	});

	test("omp's retries in an outage, and its switch of account, are no wait", () => {
		const episode = new Episode();
		expect(
			episode.send("ompRetryScheduled", { failures: [createFailure(OVERLOAD)], until: START_TIME + MINUTE }),
		).toEqual([]);
		expect(episode.send("ompRetryScheduled", { failures: [createFailure()], until: START_TIME })).toEqual([]);
	});
});

describe("while the report is read", () => {
	test("a report with quota available ends the episode with a failure", () => {
		const episode = new Episode();
		episode.fail();
		expect(episode.confirm(createAccountUsage("a", createWindow("5h", 20, HOUR)))).toEqual(["failed", "release"]);
	});

	test("a report that never comes does not delay a short wait", () => {
		const episode = new Episode();
		episode.fail({ retryAfterMs: 3 * SECOND });
		episode.tick(START_TIME + 3 * SECOND);
		expect(episode.tick()).toContain("resume");
	});

	test("a block beyond maxWaitHours is logged, and not waited for", () => {
		const episode = createWaitingEpisode({ maxWaitHours: 0.5 });
		expect(episode.decisions).toMatchObject([{ code: "overLimit", setting: "maxWaitHours" }]);
		expect(episode.phase).toBe("idle");
	});
});

describe("while waiting", () => {
	test("the resume comes at the reset plus the margin, after the save, and once", () => {
		const episode = createWaitingEpisode({ marginSeconds: 1 });
		expect(episode.tick(RESET + SECOND - 1)).not.toContain("resume");
		expect(episode.tick(RESET + SECOND)).toEqual(["trying", "resume"]);
		expect(episode.tick(RESET + HOUR, { isRunning: true })).toEqual([]);
	});

	test("a drop in utilization costs one attempt, and a fluctuation none", () => {
		const episode = createWaitingEpisode();
		expect(episode.report(createAccountUsage("a", createWindow("5h", 95, HOUR)))).not.toContain("wayClear");
		const dropped = createAccountUsage("a", createWindow("5h", 3, HOUR));
		expect(episode.report(dropped)).toContain("wayClear");
		expect(episode.tick()).toContain("resume");
		expect(episode.fail({ retryAfterMs: HOUR })).toContain("stillBlocked");
		expect(episode.report(dropped)).not.toContain("wayClear");
		expect(episode.dueIn).toBe(HOUR);
	});

	test("a drop in the last minute counts too", () => {
		const episode = Object.assign(createWaitingEpisode(), { now: RESET - 30 * SECOND });
		expect(episode.report(createAccountUsage("a", createWindow("5h", 3, HOUR)))).toContain("wayClear");
	});

	test("a report with quota available is no evidence that a gateway's wait is over", () => {
		const episode = new Episode();
		episode.fail({ kind: "transient", status: 429, retryAfterMs: HOUR });
		for (const _ of [1, 2])
			expect(episode.report(createAccountUsage("a", createWindow("5h", 12, DAY)))).not.toContain("wayClear");
		expect(episode.dueIn).toBe(HOUR);
	});

	test("a reset that a later report names is held against maxWaitHours", () => {
		const episode = new Episode({ maxWaitHours: 6 });
		episode.fail();
		episode.confirm();
		expect(episode.report(createAccountUsage("a", createWindow("7d", 100, 5 * DAY)))).toEqual(["overLimit", "release"]);
	});

	test("the user is notified if omp stays busy after a scheduled prompt has left its list", () => {
		const episode = createWaitingEpisode();
		episode.tick(RESET, { scheduledAt: [RESET + 30 * SECOND] });
		expect(episode.tick(RESET + MINUTE, { isBusy: true })).toEqual([]);
		expect(episode.tick(RESET + HOUR, { isBusy: true })).toEqual(["heldUp"]);
	});

	test("a new credential is tried at once, if it is free", () => {
		const episode = createWaitingEpisode();
		const known = { provider: "anthropic", credentialId: 1, isAvailable: false };
		episode.tick(START_TIME, { credentials: [known] });
		expect(
			episode.tick(START_TIME, {
				credentials: [known, { provider: "anthropic", credentialId: 2, isAvailable: false }],
			}),
		).toEqual([]);
		expect(
			episode.tick(START_TIME, { credentials: [known, { provider: "anthropic", credentialId: 2, isAvailable: true }] }),
		).toContain("resume");
	});

	test("another session's success counts if it came after our error, from our quota", () => {
		const episode = createWaitingEpisode();
		const accounts = [{ provider: "anthropic", credentialId: 1, isAvailable: false }];
		const createObservation = overrides => ({
			credentials: accounts,
			successfulRequests: [{ ...SONNET, credentialId: 1, requestedAt: START_TIME + SECOND, ...overrides }],
		});
		for (const mismatch of [
			{ requestedAt: START_TIME - 1 },
			{ requestedAt: START_TIME + DAY },
			{ credentialId: undefined },
			GPT,
		]) {
			expect(episode.tick(START_TIME + SECOND, createObservation(mismatch))).toEqual([]);
		}
		expect(episode.tick(START_TIME + SECOND, createObservation({}))).toContain("resume");
	});

	test("a success of another model counts only if the exhausted window counts that model", () => {
		const episode = new Episode();
		episode.fail({ retryAfterMs: HOUR });
		episode.confirm(createAccountUsage("a", { ...createWindow("5h", 100, HOUR), shared: true }));
		const now = START_TIME + SECOND;
		const tickWithSuccess = (model, windowIds) =>
			episode.tick(now, { successfulRequests: [{ ...SONNET, model, requestedAt: now, windowIds }] });
		expect(tickWithSuccess("spark", ["spark:5h"])).toEqual([]);
		expect(tickWithSuccess("haiku", ["5h", "7d"])).toContain("resume");
	});

	test("a change to a model that the limit spares resumes, and does not call the limit over", () => {
		const episode = createWaitingEpisode();
		const haiku = { ...SONNET, model: "haiku" };
		expect(episode.tick(START_TIME, { model: haiku })).toContain("resume");
		episode.succeed(false, haiku);
		expect(episode.decisions.at(-1)).toMatchObject({ code: "resumed", otherModel: "haiku" });
	});

	test("a background run that fails leaves the wait standing", () => {
		const episode = createWaitingEpisode();
		expect(episode.fail({ kind: "other" })).toEqual([]);
		expect(episode.dueIn).toBe(HOUR);
	});

	test("the user's message is kept if it is rejected, and ends the wait if it is not", () => {
		const episode = createWaitingEpisode();
		episode.fail({ retryAfterMs: HOUR }, true);
		expect(episode.decisions.at(-1)).toMatchObject({ code: "stillBlocked", messageKept: true });
		expect(episode.succeed(true)).toEqual(["movedOn"]);
	});

	test("a clock that is set back leaves the wait its length", () => {
		const episode = createWaitingEpisode();
		episode.now -= DAY;
		episode.send("clockRolledBack", { byMs: DAY });
		expect(episode.dueIn).toBe(HOUR);
	});
});

describe("an attempt that is due", () => {
	test("waits idleSeconds after a key", () => {
		const episode = createWaitingEpisode();
		const observation = { lastKeyAt: RESET - SECOND };
		expect(episode.tick(RESET, observation)).toEqual(["postponed"]);
		expect(episode.tick(RESET + 59 * SECOND - 1, observation)).toEqual([]);
		expect(episode.tick(RESET + 59 * SECOND, observation)).toContain("resume");
	});

	test.each([{ isInEditor: true }, { isBusy: true }])(
		"notifies the user once after half an hour of %j",
		observation => {
			const episode = createWaitingEpisode();
			episode.tick(RESET, observation);
			expect(episode.tick(RESET + 30 * MINUTE, observation)).toEqual(["heldUp"]);
			expect(episode.tick(RESET + DAY, observation)).toEqual([]);
			expect(episode.tick()).toContain("resume");
		},
	);

	test("gives way to a prompt scheduled for the reset, which is the resume", () => {
		const episode = createWaitingEpisode();
		expect(episode.tick(RESET, { scheduledAt: [RESET + 30 * SECOND] })).toEqual(["postponed"]);
		expect(episode.succeed(true)).toContain("resumed");
		expect(createWaitingEpisode().tick(RESET, { scheduledAt: [RESET + HOUR] })).toContain("resume");
	});

	test("overrides typing when the user asks for it, but never a run", () => {
		const episode = createWaitingEpisode();
		episode.send("resumeNow");
		expect(episode.tick(START_TIME + 1, { isBusy: true })).toEqual([]);
		expect(episode.tick(START_TIME + 1, { lastKeyAt: START_TIME + 1 })).toContain("resume");
	});
});

describe("an attempt that fails", () => {
	test("backs off from 2 s to 2 minutes, and gives up with a notification after outageHours", () => {
		const episode = createAttemptingEpisode({ outageHours: 4 });
		episode.fail(OVERLOAD);
		const gaps = episode.failAttempts(OVERLOAD).map(ms => ms / SECOND);
		expect(gaps.slice(0, 8)).toEqual([2, 4, 8, 16, 32, 64, 120, 120]);
		expect((episode.now - RESET) / HOUR).toBeCloseTo(4, 1);
		expect(episode.decisions.at(-1)).toMatchObject({ code: "gaveUp", hours: 4 });
	});

	test("still gets its hour with outageHours 0", () => {
		const episode = createWaitingEpisode({ outageHours: 0 });
		episode.failAttempts({});
		expect((episode.now - RESET) / HOUR).toBeCloseTo(1, 1);
	});

	test("comes every 15 minutes when nothing states an end", () => {
		const episode = new Episode({ outageHours: 1, isOutageHoursSet: true });
		episode.fail();
		episode.confirm();
		expect(episode.failAttempts({})).toEqual(Array(4).fill(15 * MINUTE));
	});

	test.each([12, 0])("does not give up over a suspend, with outageHours at %d", outageHours => {
		const episode = createAttemptingEpisode({ outageHours });
		episode.fail(OVERLOAD);
		episode.tick(RESET + DAY);
		expect(episode.fail(OVERLOAD)).toContain("tryFailed");
	});

	test('is one block and one resume through an hour of "two minutes"', () => {
		const episode = new Episode({ maxResumes: 1 });
		episode.fail({ retryAfterMs: 2 * MINUTE });
		episode.confirm();
		expect(episode.failAttempts({ retryAfterMs: 2 * MINUTE }, ({ length }) => length === 30)).toHaveLength(30);
		episode.tick(episode.now + episode.dueIn);
		episode.succeed();
		expect(episode.decisions.filter(({ code }) => code === "blocked")).toHaveLength(1);
		expect(episode.state.resumes).toBe(1);
	});

	test("is notified again if it meets another window", () => {
		const episode = createAttemptingEpisode();
		episode.fail({ retryAfterMs: DAY });
		expect(episode.confirm(createAccountUsage("a", createWindow("7d", 100, DAY + HOUR)))).toContain("blocked");
	});

	test("backs off from a late reset, though omp's error states another account's wait", () => {
		const episode = createTwoAccountEpisode();
		episode.tick(RESET);
		expect(episode.fail({ credentialId: 2, retryAfterMs: DAY - HOUR })).toContain("tryFailed");
	});

	test("ahead of the reset keeps its time, unless another account's error states a sooner one", () => {
		const episode = createTwoAccountEpisode();
		expect(episode.fail({ credentialId: 2, retryAfterMs: DAY }, true)).toContain("stillBlocked");
		expect(episode.dueIn).toBe(HOUR);
		expect(episode.fail({ credentialId: 3, retryAfterMs: 30 * MINUTE }, true)).toContain("confirm");
	});

	test("does not count the hours for which it was deferred towards giving up", () => {
		const episode = createAttemptingEpisode({ outageHours: 0 });
		episode.fail();
		for (const after of [MINUTE, HOUR]) episode.tick(RESET + after, { isInEditor: true });
		episode.tick(RESET + 3 * HOUR);
		expect(episode.fail(OVERLOAD)).toContain("tryFailed");
		episode.failAttempts(OVERLOAD);
		expect(episode.decisions.at(-1).code).toBe("gaveUp");
		expect(episode.now).toBeGreaterThanOrEqual(RESET + 4 * HOUR);
	});

	test("ignores the next window's time for 20 minutes after the reset", () => {
		const episode = createAttemptingEpisode();
		const next = createAccountUsage("a", createWindow("5h", 100, 6 * HOUR));
		episode.fail();
		expect(episode.report(next)).not.toContain("resetMoved");
		episode.now += 21 * MINUTE;
		expect(episode.report(next)).toContain("resetMoved");
	});

	test("ends the wait if its error is not retryable", () => {
		expect(createAttemptingEpisode().fail({ kind: "other" })).toEqual(["failed", "release"]);
	});

	test("is made again if omp never started it, unless the account is gone", () => {
		expect(createAttemptingEpisode().tick(RESET + 5 * SECOND)).toContain("tryFailed");
		expect(createAttemptingEpisode().tick(RESET + 5 * SECOND, { isLoggedOut: true })).toContain("failed");
	});
});

describe("a billing cap", () => {
	const BILLING_CAP = { kind: "billingCap", status: 402 };

	function createEpisode(failure, ...accounts) {
		const episode = new Episode();
		episode.fail({ ...BILLING_CAP, ...failure });
		episode.confirm(...accounts);
		return episode;
	}

	test.each([400, 402, 429])("with status %i and an exhausted window is a limit", status => {
		expect(createEpisode({ status }, EXHAUSTED).dueIn).toBe(HOUR);
	});

	test("with a retry delay is a limit", () => {
		expect(createEpisode({ retryAfterMs: 2 * HOUR }).dueIn).toBe(2 * HOUR);
	});

	test("on one account waits for another account's exhausted window", () => {
		const rejected = { ...createAccountUsage("b", createWindow("5h", 0, DAY)), credentialId: 2 };
		expect(createEpisode({ credentialId: 2 }, { ...EXHAUSTED, credentialId: 1 }, rejected).dueIn).toBe(HOUR);
	});

	test("fails with no usage report, or with a window at 99", () => {
		for (const accounts of [[], [createAccountUsage("a", createWindow("5h", 99, HOUR))]]) {
			expect(createEpisode({}, ...accounts).decisions).toMatchObject([
				{ code: "failed", error: { kind: "spendingCap" } },
			]);
		}
	});

	test("after the reset fails on the third attempt if the report shows quota, and after 20 minutes if it is unreadable", () => {
		const withQuota = createWaitingEpisode();
		const codes = [1, 2, 3].map(() => {
			withQuota.tick(withQuota.now + withQuota.dueIn);
			withQuota.fail(BILLING_CAP);
			return withQuota.confirm(createAccountUsage("a", createWindow("5h", 0, 6 * HOUR)))[0];
		});
		expect(codes).toEqual(["tryFailed", "tryFailed", "failed"]);
		const unreadable = createWaitingEpisode();
		unreadable.failAttempts(BILLING_CAP);
		expect(unreadable.decisions.at(-1).code).toBe("failed");
		expect((unreadable.now - RESET) / MINUTE).toBeCloseTo(20, 0);
	});
});

test.each([
	["a limit with no reset", {}, {}, 25],
	["a limit that repeats a short delay", { retryAfterMs: MINUTE }, {}, 25],
	["an unrecognized 429", { kind: "transient", status: 429 }, {}, 25],
	["an outage", OVERLOAD, {}, 12],
	["a limit with no reset, if outageHours is set", {}, { outageHours: 12, isOutageHoursSet: true }, 12],
])("the retry timeout of %s", (_, failure, settings, hours) => {
	const episode = new Episode(settings);
	episode.fail(failure);
	episode.confirm();
	episode.failAttempts(failure);
	expect(episode.decisions.at(-1)).toMatchObject({ code: "gaveUp", hours });
	expect((episode.now - START_TIME) / HOUR).toBeCloseTo(hours, 0);
});

describe("a credential that no longer works", () => {
	const REVOKED = { kind: "credential", status: 401, fingerprints: ["old"] };
	const observeCredentials = (...fingerprints) => ({
		credentials: fingerprints.map((fingerprint, credentialId) => ({
			provider: "anthropic",
			credentialId,
			isAvailable: true,
			fingerprint,
		})),
	});

	function createEpisode() {
		const episode = new Episode();
		episode.fail(REVOKED, true);

		return episode;
	}

	test("fails the run, and causes no attempt while it is unchanged or removed", () => {
		const episode = createEpisode();
		expect(episode.decisions).toMatchObject([{ code: "failed", waitsUntil: START_TIME + DAY }]);
		expect(isActivePhase(episode.state.phase)).toBe(false);
		expect(episode.tick(RESET, observeCredentials("old"))).toEqual([]);
		expect(episode.tick(RESET, { ...observeCredentials(), model: GPT })).toEqual([]);
	});

	test.each([[["new"]], [["old", "added"]]])(
		"resumes with the credentials %j, once the user stops typing",
		fingerprints => {
			const episode = createEpisode();
			expect(episode.tick(RESET, { ...observeCredentials(...fingerprints), lastKeyAt: RESET })).not.toContain("resume");
			expect(episode.tick(RESET + MINUTE)).toContain("resume");
			expect(episode.succeed()).toContain("resumed");
		},
	);

	test("is not watched after 24 hours", () => {
		const episode = createEpisode();
		expect(episode.tick(START_TIME + DAY, observeCredentials("new"))).toEqual(["credentialNotRenewed", "release"]);
	});

	test("backs off, and keeps its deadline, if every refreshed token is rejected too", () => {
		const episode = createEpisode();
		for (let now = START_TIME; episode.phase !== "idle"; now += MINUTE) {
			if (episode.tick(now, observeCredentials(String(now))).includes("resume"))
				episode.fail({ ...REVOKED, fingerprints: [String(now)] });
		}
		const deadlines = episode.decisions.flatMap(({ waitsUntil }) => waitsUntil ?? []);
		expect(new Set(deadlines)).toEqual(new Set([START_TIME + DAY]));
		expect(deadlines.length).toBeLessThan(60);
	});

	test("is still watched after a background run fails", () => {
		const episode = createEpisode();
		episode.fail({ kind: "other" });
		expect(episode.tick(RESET, observeCredentials("new"))).toContain("resume");
	});

	test("is not watched for a single run, or with auto-resume off", () => {
		expect(new Episode().send("failed", { failures: [createFailure(REVOKED)], isSingleRun: true })).toEqual([
			"failed",
			"release",
		]);
		expect(new Episode({ enabled: false }).fail(REVOKED)).toEqual(["failed", "release"]);
	});

	test.each([
		[RESET, true],
		[START_TIME + DAY, false],
	])("that was renewed while omp was closed until %i resumes: %s", (now, resumes) => {
		const episode = Object.assign(new Episode(), { now });
		episode.send("opened", { snapshot: createSnapshot(createEpisode().state), restoreMode: "evenIfOverdue" });
		expect(episode.tick(now, observeCredentials("new")).includes("resume")).toBe(resumes);
	});
});

describe("an incomplete response", () => {
	const EMPTY = { kind: "emptyResponse" };

	function receiveTruncatedResponse(episode) {
		episode.send("requestSucceeded", { target: SONNET, isTruncated: true });
		episode.fail({ kind: "truncation" });
		return episode.tick().includes("resume");
	}

	test("that is empty gets attempts after 2, 10 and 30 minutes", () => {
		const episode = new Episode();
		episode.fail(EMPTY);
		expect(episode.failAttempts(EMPTY)).toEqual([2 * MINUTE, 10 * MINUTE, 30 * MINUTE]);
		expect(episode.notifications).toEqual(["blocked", "failed"]);
	});

	test("that is empty gets no extra attempts from outages between them", () => {
		const episode = new Episode();
		const phases = [EMPTY, OVERLOAD, EMPTY, OVERLOAD, EMPTY, OVERLOAD, EMPTY].map(failure => {
			episode.fail(failure);
			episode.tick(episode.now + 30 * MINUTE);
			return episode.phase;
		});
		expect(phases).toEqual([...Array(6).fill("attempting"), "idle"]);
	});

	test("that is truncated is continued three times in a row, whatever maxResumes is", () => {
		const episode = createAttemptingEpisode({ maxResumes: 1 });
		expect([1, 2].map(() => receiveTruncatedResponse(episode))).toEqual([true, true]);
		episode.succeed();
		expect([1, 2, 3, 4].map(() => receiveTruncatedResponse(episode))).toEqual([true, true, true, false]);
		expect(episode.notifications).toEqual(["blocked", "resumed", "failed"]);
	});

	test("that is truncated is not continued with auto-resume off", () => {
		expect(receiveTruncatedResponse(new Episode({ enabled: false }))).toBe(false);
	});

	test("whose continuation meets a limit is notified as that limit", () => {
		const episode = new Episode();
		receiveTruncatedResponse(episode);
		episode.fail({ retryAfterMs: HOUR });
		expect(episode.confirm(EXHAUSTED)).toContain("blocked");
	});
});

describe("a limit that returns after a resume", () => {
	/** Runs one limit and its resume, `afterMs` after the last. */
	function waitOutLimit(episode, afterMs, retryAfterMs, ...accounts) {
		episode.now += afterMs;
		episode.fail({ retryAfterMs });
		episode.confirm(...accounts);
		episode.tick(episode.now + retryAfterMs);
		episode.succeed();
	}

	test("within an hour, with no usage report, is the same episode", () => {
		const episode = new Episode({ maxResumes: 1 });
		for (let count = 0; count < 21; count++) waitOutLimit(episode, MINUTE, 10 * MINUTE);
		expect(episode.notifications).toEqual(["blocked", "resumed"]);
		expect(episode.state.resumes).toBe(1);
	});

	test.each([
		["after an hour", HOUR, []],
		["with a usage report", MINUTE, [createAccountUsage("a", createWindow("5h", 5, DAY))]],
	])("%s is a new episode", (_, afterMs, accounts) => {
		const episode = new Episode();
		for (const _ of [1, 2]) waitOutLimit(episode, afterMs, 10 * MINUTE, ...accounts);
		expect(episode.notifications).toEqual(["blocked", "resumed", "blocked", "resumed"]);
		expect(episode.state.resumes).toBe(2);
	});

	test.each([2 * HOUR, 10 * MINUTE, undefined])(
		"is notified once if it lasts for hours, with a retry delay of %s",
		retryAfterMs => {
			const episode = new Episode();
			waitOutLimit(episode, 0, 10 * MINUTE);
			episode.fail({ retryAfterMs });
			episode.confirm();
			episode.failAttempts({ retryAfterMs }, () => episode.now + episode.dueIn > START_TIME + 2 * HOUR);
			expect(episode.notifications).toEqual(["blocked", "resumed", "blocked"]);
		},
	);
});

describe("with a fallback chain", () => {
	function createFallbackEpisode() {
		const episode = new Episode();
		episode.send("failed", {
			failures: [createFailure({ retryAfterMs: 2 * HOUR }), createFailure({ ...GPT, retryAfterMs: 60 * HOUR })],
		});
		episode.send("usageConfirmed", { results: [] });
		return episode;
	}

	test("the wait is for the model that is free first", () => {
		expect(createFallbackEpisode().dueIn).toBe(2 * HOUR);
	});

	const WEEK_EXHAUSTED = {
		accounts: [createAccountUsage("b", createWindow("7d", 100, 3 * DAY))],
		nextAt: START_TIME + DAY,
	};

	function createEpisodeWithExhaustedFallback(first, result) {
		const episode = new Episode();
		episode.send("failed", {
			failures: [createFailure(first), createFailure({ ...GPT, retryAfterMs: 3 * DAY })],
			byUser: false,
		});
		episode.send("usageConfirmed", { results: [{ nextAt: START_TIME + DAY, ...result }, WEEK_EXHAUSTED] });
		return episode;
	}

	test("a first model whose report shows quota available is tried again long before that", () => {
		expect(
			createEpisodeWithExhaustedFallback({}, { accounts: [createAccountUsage("a", createWindow("5h", 1, HOUR))] })
				.dueIn,
		).toBe(15 * MINUTE);
	});

	test("a first model that was lifted while the fallback worked is tried at once, whatever it had stated", () => {
		const longAgo = { at: START_TIME - DAY, requestedAt: START_TIME - DAY, retryAfterMs: 5 * DAY };
		expect(
			createEpisodeWithExhaustedFallback(longAgo, {
				accounts: [createAccountUsage("a", createWindow("7d", 1, 6 * DAY))],
			}).dueIn,
		).toBe(0);
	});

	test("giving up on the first model leaves a wait for the fallback", () => {
		const episode = createEpisodeWithExhaustedFallback(OVERLOAD, { accounts: [] });
		episode.failAttempts(OVERLOAD, () => episode.dueIn > HOUR);
		expect(episode.state.phase.wait.block).toMatchObject({ ...GPT, resetAt: START_TIME + 3 * DAY });
		expect(episode.decisions.at(-1).code).toBe("blocked");
	});

	test("an earlier attempt's error is not classified again", () => {
		const episode = createFallbackEpisode();
		const earlier = createFailure({ retryAfterMs: 3 * HOUR });
		episode.tick(START_TIME + 2 * HOUR);
		const failures = [earlier, episode.failure({ ...GPT, retryAfterMs: DAY })];
		expect(episode.send("failed", { failures })).toEqual(["tryFailed"]);
	});

	test("an early reset is not lost because omp has yet to go back to that model", () => {
		const episode = createFallbackEpisode();
		episode.report(createAccountUsage("a", createWindow("5h", 0, 5 * HOUR)));
		episode.tick();
		episode.fail({ ...GPT, retryAfterMs: DAY });
		expect(episode.dueIn).toBe(2 * SECOND);
	});

	test("one attempt that goes to the later model does not give up the first, however late that is", () => {
		const episode = createFallbackEpisode();
		episode.failAttempts({}, () => episode.now > START_TIME + 4 * HOUR);
		episode.tick(episode.now + episode.dueIn);
		episode.fail({ ...GPT, retryAfterMs: DAY });
		expect(episode.dueIn).toBe(2 * MINUTE);
	});

	test("a model whose limit has reset since omp fell back from it is not given up", () => {
		const episode = new Episode();
		const earlier = createFailure({ requestedAt: START_TIME - 10 * MINUTE, at: START_TIME - 10 * MINUTE });
		episode.send("failed", { failures: [earlier, createFailure({ ...GPT, retryAfterMs: 60 * HOUR })] });
		episode.confirm(createAccountUsage("a", createWindow("5h", 0, 5 * HOUR)));
		expect(episode.dueIn).toBe(0);
	});

	test("if omp stays on the later model for an hour, the wait is for that one", () => {
		const episode = createFallbackEpisode();
		episode.failAttempts({ ...GPT, retryAfterMs: DAY }, () => episode.dueIn > DAY);
		expect(episode.state.phase.wait.block).toMatchObject(GPT);
		expect((episode.now - START_TIME) / HOUR).toBeCloseTo(3, 1);
	});
});

describe("while omp waits by itself", () => {
	test("an on-time reset is left to omp, and its attempt counts as the resume", () => {
		const episode = createOmpWaitingEpisode();
		expect(episode.tick(RESET)).not.toContain("takeOver");
		episode.send("runStarted");
		expect(episode.succeed()).toContain("resumed");
	});

	test("an early reset wakes it, once the user has stopped typing", () => {
		const episode = createOmpWaitingEpisode();
		episode.report(createAccountUsage("a", createWindow("5h", 0, HOUR)));
		expect(episode.tick(START_TIME + SECOND, { lastKeyAt: START_TIME + SECOND })).toEqual([]);
		expect(episode.tick(START_TIME + 2 * MINUTE)).toContain("takeOver");
		expect(episode.tick()).toContain("resume");
	});

	test("we take over when it gives up", () => {
		const episode = createOmpWaitingEpisode();
		episode.now = RESET + SECOND;
		episode.send("runStarted");
		episode.fail();
		expect([episode.phase, episode.dueIn]).toEqual(["waiting", 2 * SECOND]);
	});

	test("a cancel ends it, but neither maxWaitHours nor turning us off does", () => {
		expect(createOmpWaitingEpisode().send("cancel", { by: "command" })).toContain("abort");
		expect(createOmpWaitingEpisode().send("cancel", { by: "off" })).not.toContain("abort");
		expect(createOmpWaitingEpisode({ maxWaitHours: 0.5 }).decisions).toMatchObject([{ code: "ompWaits" }]);
	});

	test("one beyond maxWaitHours does not become ours when omp gives it up", () => {
		expect(createOmpWaitingEpisode({ maxWaitHours: 0.5 }).fail({ retryAfterMs: HOUR })).toContain("overLimit");
	});
});

describe("ending", () => {
	test("a cancel stops an attempt under way, and no failure starts a wait in a cancelled session", () => {
		const episode = createAttemptingEpisode();
		expect(episode.send("cancel", { by: "command" })).toEqual(["cancelled", "abort", "release"]);
		expect(episode.fail()).toContain("notWaiting");
		episode.isCancelled = false;
		expect(episode.fail()).toContain("confirm");
	});

	test("Esc cancels a wait, and with none pending does not rule out the next", () => {
		expect(createWaitingEpisode().send("interrupted")).toContain("cancelled");
		const episode = new Episode();
		episode.send("interrupted");
		expect(episode.fail()).toContain("confirm");
	});

	test("maxResumes stops the next wait", () => {
		const episode = createAttemptingEpisode({ maxResumes: 1 });
		episode.succeed();
		expect(episode.fail(OVERLOAD)).toContain("overLimit");
	});
});

describe("a pause", () => {
	const at = (percent, cause, accounts = [EXHAUSTED], overridden = {}) =>
		findPauseBlock(percent, cause, SONNET, accounts, overridden, START_TIME);

	test("needs every account to be that far along", () => {
		const other = createAccountUsage("b", createWindow("5h", 79, HOUR));
		expect(at(80, "pause", [EXHAUSTED, other])).toBeUndefined();
		expect(at(79, "pause", [EXHAUSTED, other])).toMatchObject({ cause: "pause", resetAt: RESET });
	});

	test("stays overridden for its window once the user has asked to go on", () => {
		const episode = new Episode();
		episode.send("pause", { block: at(80, "pause") });
		expect(episode.send("resumeNow")).toContain("overridePause");
		expect(at(80, "pause", [EXHAUSTED], { "5h": RESET })).toBeUndefined();
	});

	test("is skipped if it is too long to wait for", () => {
		const episode = new Episode({ maxWaitHours: 0.5 });
		expect(episode.send("pause", { block: at(80, "pause") })).toEqual(["overridePause", "pauseSkipped"]);
	});

	test.each([{ maxWaitHours: 0.5 }, { enabled: false }])("stops the run if it is enforced, with %j", settings => {
		const episode = new Episode({ ...settings, isPauseEnforced: true });
		expect(episode.send("pause", { block: at(80, "pause") })).toEqual(expect.arrayContaining(["overLimit", "abort"]));
	});

	test("for paid usage stops the run if it is too long to wait for, or was cancelled", () => {
		const tooLong = new Episode({ maxWaitHours: 0.5 });
		expect(tooLong.send("pause", { block: at(100, "paid") })).toEqual(expect.arrayContaining(["overLimit", "abort"]));
		expect(tooLong.send("interrupted")).toEqual([]);
		const cancelled = new Episode();
		cancelled.send("cancel", { by: "command" });
		expect(cancelled.send("pause", { block: at(100, "paid") })).toContain("abort");
	});
});

test.each([
	["not yet due", createWaitingEpisode, START_TIME, "ifNotDue", "waiting"],
	["held by omp", createOmpWaitingEpisode, START_TIME, "ifNotDue", "waiting"],
	["overdue", createWaitingEpisode, RESET, "ifNotDue", "offered"],
	["overdue, with leave to go on", createWaitingEpisode, RESET, "evenIfOverdue", "waiting"],
	["overdue by more than maxWaitHours", createWaitingEpisode, RESET + 300 * HOUR, "evenIfOverdue", "waiting"],
	["between two attempts", createOutageEpisode, START_TIME + 10 * MINUTE, "ifNotDue", "waiting"],
	["long past its next attempt", createOutageEpisode, RESET, "ifNotDue", "offered"],
	["only to be offered", createWaitingEpisode, START_TIME, "offerOnly", "offered"],
	["in mid-resume", createAttemptingEpisode, RESET, "ifNotDue", "offered"],
])("a saved wait that is %s", (_, before, now, restoreMode, phase) => {
	const episode = Object.assign(new Episode(), { now });
	episode.send("opened", { snapshot: createSnapshot(before().state), restoreMode });
	expect(episode.phase).toBe(phase);
	expect(episode.tick(RESET).includes("resume")).toBe(phase === "waiting");
});

test("a wait that is only offered gives way to omp's own", () => {
	const episode = new Episode();
	episode.send("opened", { snapshot: createSnapshot(createWaitingEpisode().state), restoreMode: "offerOnly" });
	episode.send("ompRetryScheduled", { failures: [createFailure({ retryAfterMs: HOUR })], until: RESET });
	episode.confirm(EXHAUSTED);
	expect(episode.phase).toBe("ompWaiting");
});

test("after a cancel, omp's own wait is stopped, and the run counts as cancelled", () => {
	const episode = createWaitingEpisode();
	episode.send("cancel", { by: "command" });
	expect(episode.send("ompRetryScheduled", { failures: [createFailure()], until: RESET })).toEqual([
		"notWaiting",
		"abort",
	]);
});

test("an unattended reopening repeats an attempt that was cut off, unless omp restores its request first", () => {
	const snapshot = createSnapshot(createAttemptingEpisode().state);
	const [plain, restored] = [0, 1].map(() => Object.assign(new Episode(), { now: RESET }));
	for (const episode of [plain, restored]) {
		episode.send("opened", { snapshot, restoreMode: "evenIfOverdue" });
		expect(episode.tick(RESET + 10 * SECOND)).not.toContain("resume");
	}
	expect(restored.succeed()).toEqual(["resumed"]);
	expect([plain, restored].map(episode => episode.tick(RESET + MINUTE).includes("resume"))).toEqual([true, false]);
});

test("a credential wait does not expire during a run", () => {
	const episode = new Episode();
	episode.fail({ kind: "credential" });
	expect(episode.tick(START_TIME + DAY, { isBusy: true, isRunning: true })).toEqual([]);
	expect(episode.tick()).toEqual(["credentialNotRenewed", "release"]);
});

test("a billing cap that outlasts its retry delay is not given the next period's reset", () => {
	const episode = new Episode();
	episode.fail({ kind: "billingCap", retryAfterMs: HOUR });
	episode.confirm();
	episode.tick(RESET);
	episode.fail({ kind: "billingCap" });
	expect(episode.confirm(createAccountUsage("a", createWindow("5h", 100, 6 * HOUR)))).toEqual(["tryFailed"]);
	expect(episode.dueIn).toBe(2 * SECOND);
});

test("another account that has quota and no retry delay gets one early attempt", () => {
	const failure = { kind: "billingCap", credentialId: 2 };
	const accounts = [
		{ ...createAccountUsage("a", createWindow("5h", 0, 5 * HOUR)), credentialId: 1 },
		{ ...createAccountUsage("b", createWindow("7d", 100, DAY)), credentialId: 2 },
	];
	const episode = new Episode();
	episode.fail(failure);
	episode.confirm(...accounts);
	expect(episode.tick()).toContain("resume");
	episode.fail(failure);
	episode.confirm(...accounts);
	expect([episode.dueIn, episode.notifications]).toEqual([DAY, ["blocked"]]);
});

test("a subagent's restored wait does not take its parent's model for a change of model", () => {
	const episode = new Episode();
	const snapshot = createSnapshot(createWaitingEpisode().state);
	episode.send("opened", { snapshot, restoreMode: "ifNotDue", hasSubagents: true });
	for (const elapsedMs of [0, SECOND])
		expect(episode.tick(START_TIME + elapsedMs, { model: GPT })).not.toContain("resume");
	expect(episode.tick(START_TIME + 2 * SECOND, { model: { ...GPT, model: "other" } })).toContain("resume");
});
