import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { createAccount } from "../../extension/omp/usage-report";
import { BillingTracker } from "../../extension/usage-billing";
import { HOUR } from "../../time";
import { START_TIME } from "./helpers";

const TARGET = { provider: "sample", model: "large" };
const MODULES = { ai: { resolveUsedFraction: ({ amount }) => amount.usedFraction } };

beforeEach(() => vi.setSystemTime(START_TIME));
afterEach(() => vi.useRealTimers());

/** Returns an account whose "5h" window resets in 2 hours, and whose "7d" window resets in 50. */
function createSampleAccount(credentialId, shortPercent, longPercent = 30) {
	const createLimit = (id, percent, hours) => ({
		id,
		label: id,
		scope: { shared: true },
		window: { resetsAt: START_TIME + hours * HOUR },
		amount: { usedFraction: percent / 100 },
	});
	const limits = [createLimit("5h", shortPercent, 2), createLimit("7d", longPercent, 50)];
	const metadata = { credentialId, accountId: credentialId };
	return createAccount(MODULES, { provider: TARGET.provider, fetchedAt: START_TIME, limits, metadata });
}

/** Returns a tracker that has recorded one billed response of credential 1. */
function createBilledTracker(accounts) {
	const events = [];
	const tracker = new BillingTracker({ modules: MODULES }, event => events.push(event));
	const response = { ...TARGET, credentialId: 1 };
	tracker.recordBilled(response, accounts);
	return { tracker, events, response };
}

test.each([
	["a full window", [createSampleAccount(1, 100)], { window: "5h", hours: 2, belowLimit: false }],
	["two full windows", [createSampleAccount(1, 100, 100)], { window: "7d", hours: 50, belowLimit: false }],
	["no full window", [createSampleAccount(1, 4)], { window: "5h", hours: 2, belowLimit: true }],
	["no usage report", [], { window: "extra-usage", hours: 5, belowLimit: true }],
])("with %s, billing is logged and pauses until the expected reset", (_, accounts, { window, hours, belowLimit }) => {
	const { tracker, events } = createBilledTracker(accounts);
	const resetAt = START_TIME + hours * HOUR;
	expect(events).toMatchObject([{ code: "billed", resetAt, belowLimit }]);
	expect(tracker.findPause(TARGET, accounts, {})).toMatchObject({ cause: "paid", window, resetAt });
	expect(tracker.findPause(TARGET, accounts, { [window]: resetAt })).toBeUndefined();
	vi.setSystemTime(resetAt);
	expect(tracker.findPause(TARGET, accounts, {})).toBeUndefined();
});

test("billing is logged again only after the logged period", () => {
	const accounts = [createSampleAccount(1, 4)];
	const { tracker, events, response } = createBilledTracker(accounts);
	tracker.recordBilled(response, accounts);
	expect(events).toHaveLength(1);
	vi.setSystemTime(START_TIME + 2 * HOUR);
	tracker.recordBilled(response, accounts);
	expect(events).toHaveLength(2);
});

test("a billed model pauses no other, and only its own unbilled response ends the pause", () => {
	const accounts = [createSampleAccount(1, 4)];
	const { tracker, response } = createBilledTracker(accounts);
	const otherResponse = { ...response, model: "small" };
	expect(tracker.findPause(otherResponse, accounts, {})).toBeUndefined();
	tracker.recordUnbilled(otherResponse);
	expect(tracker.findPause(TARGET, accounts, {})).toBeDefined();
	tracker.recordUnbilled(response);
	expect(tracker.findPause(TARGET, accounts, {})).toBeUndefined();
});

test("with a second account, omp gets one request to leave a full window, and none if no window is full", () => {
	const accounts = [createSampleAccount(1, 100), createSampleAccount(2, 4)];
	const { tracker, response } = createBilledTracker(accounts);
	expect(tracker.findPause(TARGET, accounts, {})).toBeUndefined();
	tracker.recordBilled(response, accounts);
	expect(tracker.findPause(TARGET, accounts, {})).toMatchObject({ credentialId: 1, window: "5h" });

	const lowAccounts = [createSampleAccount(1, 4), createSampleAccount(2, 4)];
	expect(createBilledTracker(lowAccounts).tracker.findPause(TARGET, lowAccounts, {})).toBeDefined();
});
