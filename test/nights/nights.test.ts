import { expect, test } from "vitest";
import { HOUR, MINUTE, SECOND } from "../../time";
import { START_TIME } from "./clock";
import { DEFAULT_NIGHT } from "./nights";
import { checkNights } from "./promises";
import { formatTrace, simulateNight } from "./simulate";

const PHASES = [
	"idle",
	"confirming",
	"waiting",
	"ompWaiting",
	"deferred",
	"deferralTimedOut",
	"attempting",
	"offered",
	"awaitingCredential",
];

const createIncident = (kind, offsetFromEndMs, ms = MINUTE) => ({ kind, offsetFromEndMs, ms, session: 0 });
const withIncident = (...args) => ({ incidents: [createIncident(...args)] });

async function runNight(overrides) {
	const world = await simulateNight({ ...DEFAULT_NIGHT, ...overrides });
	if (world.violations.length > 0) throw new Error(formatTrace(world));
	return world;
}

test("the promises hold through 1,000 random nights, which reach every phase", async () => {
	const { phases, decisions } = await checkNights(1000, 1);
	expect([...phases].sort()).toEqual(PHASES.toSorted());
	expect(decisions.resumed).toBeGreaterThan(1000);
	const rareCodes = ["gaveUp", "overLimit", "failed", "cancelled", "movedOn", "restored", "clockSetBack", "queued"];
	expect(Object.keys(decisions)).toEqual(expect.arrayContaining(rareCodes));
});

// Each fault lasts an hour by default.
test.each([
	["a limit that resets on time", {}, HOUR + SECOND],
	["a limit that omp waits for by itself", { ompWaits: true }, HOUR + 2 * SECOND],
	["a limit that holds late", { lateByMs: 15 * MINUTE, ompWaits: true }, HOUR + 17 * MINUTE],
	["a limit that is lifted early", { durationMs: 5 * HOUR, liftedAfterMs: HOUR, ompWaits: true }, HOUR + 6 * MINUTE],
	["an overload", { fault: "outage", ompRetries: 4 }, HOUR + 2 * MINUTE],
	["a provider that is down for four hours from the reset", withIncident("outage", 0, 4 * HOUR), 5 * HOUR + 2 * MINUTE],
	["a gateway's 429", { fault: "gateway429" }, HOUR + 2 * SECOND],
	["a gateway's repeated 503", { fault: "gateway503" }, HOUR + 2 * MINUTE],
	["no retry delay and no report", { retryAfter: "none", report: "none" }, HOUR + 15 * MINUTE],
	["no retry delay and utilization at 99", { retryAfter: "none", report: "at99" }, HOUR + SECOND],
	["a report that is down until the reset", { retryAfter: "none", report: "downUntilReset" }, HOUR + 6 * MINUTE],
	['an hour of "two minutes"', { retryAfter: "twoMinutes", report: "none" }, HOUR + 2 * MINUTE],
	["a background run that fails", withIncident("background", -30 * MINUTE), HOUR + SECOND],
	["a fallback model whose week is exhausted", { fallback: 60 * HOUR }, HOUR + 3 * SECOND],
	["a second account that is free first", { durationMs: 4 * HOUR, otherAccounts: [HOUR] }, HOUR + SECOND],
	["a credential that is added", withIncident("newAccount", -30 * MINUTE), 30 * MINUTE + 2 * SECOND],
	["a change of model", { window: "opus", ...withIncident("switchModel", -30 * MINUTE) }, 30 * MINUTE + 2 * SECOND],
	["an open editor", withIncident("editor", -MINUTE, HOUR), 2 * HOUR],
	["a prompt scheduled for the reset", withIncident("schedule", -MINUTE), HOUR + 31 * SECOND],
	["a queued message", withIncident("queue", -MINUTE), HOUR + 2 * SECOND],
	["a suspend over the reset", withIncident("suspend", -MINUTE, HOUR), 2 * HOUR],
	["a clock that is set back", withIncident("clockBack", -MINUTE, HOUR), HOUR + SECOND],
	["a restart", withIncident("restart", -30 * MINUTE), HOUR + SECOND],
	["a limit in a headless run", { isHeadless: true }, HOUR + SECOND],
	["a limit that is worded as a billing cap", { isBillingWorded: true, retryAfter: "none" }, HOUR + SECOND],
	[
		"such a limit that resets late",
		{ isBillingWorded: true, retryAfter: "none", lateByMs: 5 * MINUTE },
		HOUR + 7 * MINUTE,
	],
	["15 minutes of empty responses", { fault: "emptyResponse" }, 43 * MINUTE],
	["a pause", { fault: "pause" }, HOUR + SECOND],
	["a pause for paid usage", { fault: "paid" }, HOUR + SECOND],
])("the work resumes in time, with one notification, after %s", async (_, night, maxDelayMs) => {
	const { sessions, notifications } = await runNight(night);
	const { work, successTimes, codes } = sessions[0].checker;
	expect(work).toBe("done");
	expect(successTimes.at(-1) - START_TIME).toBeLessThanOrEqual(maxDelayMs);
	expect(codes.filter(code => code === "resumed")).toHaveLength(1);
	expect(notifications).toHaveLength(1);
});

test.each([
	[
		"a lost attempt long before a reset that comes late",
		{
			durationMs: 4 * HOUR,
			lateByMs: MINUTE,
			report: "falseDrop",
			settings: { outageHours: 0 },
			...withIncident("lostStart", -3.5 * HOUR),
		},
		4 * HOUR + 3 * MINUTE,
	],
	[
		"a long outage that follows the early reset of a chain's first model",
		{ durationMs: 5 * HOUR, liftedAfterMs: HOUR, fallback: 4 * HOUR, ...withIncident("outage", -4 * HOUR, 2 * HOUR) },
		3 * HOUR + 2 * MINUTE,
	],
	[
		"a fallback model's error, once one of the first model's accounts has reset",
		{
			otherAccounts: [4 * HOUR],
			fallback: 5 * HOUR,
			incidents: [createIncident("cancel", -MINUTE), createIncident("prompt", 10 * MINUTE)],
		},
		HOUR + 11 * MINUTE,
	],
	[
		"a late reset of a limit that is worded as a billing cap, while the usage endpoint fails",
		{
			durationMs: 9047 * SECOND,
			lateByMs: 444 * SECOND,
			isBillingWorded: true,
			...withIncident("reportDown", -80 * SECOND, 2 * HOUR),
		},
		2.7 * HOUR,
	],
	["a credential's renewal", { fault: "credential" }, HOUR + 2 * SECOND],
	["three truncated responses", { fault: "truncation", truncationCount: 3 }, 5 * SECOND],
])("the work resumes in time after %s", async (_, night, maxDelayMs) => {
	const { work, successTimes } = (await runNight(night)).sessions[0].checker;
	expect(work).toBe("done");
	expect(successTimes.at(-1) - START_TIME).toBeLessThanOrEqual(maxDelayMs);
});

test.each([
	[
		"a cancel during an attempt",
		{ fault: "outage", ompRetries: 4, ...withIncident("cancel", -HOUR + 100 * SECOND) },
		"cancelled",
	],
	["an outage before a headless run's first response", { fault: "outage", isHeadless: true }, "failed"],
	["a dead credential in a headless run", { fault: "credential", isHeadless: true }, "failed"],
	[
		"a suspend from just after a dead credential's failure until its deadline",
		{ fault: "credential", settings: { maxWaitHours: 3 }, ...withIncident("suspend", -HOUR + SECOND, 4 * HOUR) },
		"credentialNotRenewed",
	],
	[
		"a dead credential that is not renewed",
		{ fault: "credential", durationMs: 4 * HOUR, settings: { maxWaitHours: 3 } },
		"credentialNotRenewed",
	],
	["an hour of empty responses", { fault: "emptyResponse", durationMs: 4 * HOUR }, "failed"],
	["four truncated responses", { fault: "truncation", truncationCount: 4 }, "failed"],
	["a spending cap", { fault: "billingCap" }, "failed"],
	["a restart that outlasts the wait", withIncident("restart", -MINUTE, HOUR), "offered"],
])("the work stops, and says so, after %s", async (_, night, code) => {
	const { successTimes, codes } = (await runNight(night)).sessions[0].checker;
	expect(successTimes).toEqual([]);
	expect(codes.at(-1)).toBe(code);
});

test("ten sessions behind one limit make one notification, and poll no more than one terminal", async () => {
	const sessions = Array.from({ length: 10 }, (_, index) => index * MINUTE);
	const { notifications, usageReports } = await runNight({ sessions });
	expect(notifications).toHaveLength(1);
	expect(usageReports.requestTimes.anthropic.length).toBeLessThanOrEqual(13);
});
