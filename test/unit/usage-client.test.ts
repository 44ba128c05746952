import { expect, test } from "vitest";
import { HOUR, MINUTE, SECOND } from "../../time";
import { createFailureRequirement, EMPTY_USAGE, fetchUsage, getUsableAccounts, needsFetch } from "../../usage-client";
import { createFailure, createWindow, START_TIME } from "./helpers";

const ROUTINE = { kind: "routine" };
const createAccount = (fetchedAt, ...windows) => ({ id: "a", fetchedAt, windows });

/** The requirement of a request that failed at `requestedAt`. Every window but "opus" gates its model. */
function createRequirement(requestedAt) {
	const scopeAccount = account => ({ ...account, windows: account.windows.filter(({ id }) => id !== "opus") });
	const failure = createFailure({ requestedAt, at: requestedAt });
	return createFailureRequirement(failure, accounts => accounts.map(scopeAccount));
}

/** Returns a client backed by a cache like omp's, whose initial content is `cached`. */
function createClient(...cached) {
	let shared = EMPTY_USAGE;
	let isInvalid = false;
	const client = { now: START_TIME, requestCount: 0, isDown: false, read };
	const source = {
		async invalidate() {
			isInvalid = true;
		},
		async reports() {
			if (!isInvalid && cached[0]?.fetchedAt > client.now - 5 * MINUTE) return cached;
			isInvalid = false;
			client.requestCount++;
			if (!client.isDown) cached = [createAccount(client.now)];
			return cached;
		},
	};
	async function read(requirement) {
		if (needsFetch(shared, requirement, client.now))
			shared = await fetchUsage(source, shared, requirement, () => client.now);
		return getUsableAccounts(shared, requirement, client.now);
	}
	return client;
}

async function countRequestsInHour(client, getRequirement) {
	for (; client.now < START_TIME + HOUR; client.now += 20 * SECOND) {
		await client.read(ROUTINE);
		await client.read(getRequirement(client.now));
	}
	return client.requestCount;
}

test("a report as new as the failed request needs no fetch", async () => {
	const client = createClient(createAccount(START_TIME));
	expect(await client.read(createRequirement(START_TIME - 100))).toEqual([createAccount(START_TIME)]);
	expect(client.requestCount).toBe(0);
});

test("an older report is used if it already explains the failure", async () => {
	const account = createAccount(START_TIME - MINUTE, createWindow("5h", 100, HOUR));
	const client = createClient(account);
	expect(await client.read(createRequirement(START_TIME))).toEqual([account]);
	expect(client.requestCount).toBe(0);
});

test("ten failures of one block force one fresh report", async () => {
	const client = createClient(createAccount(START_TIME - MINUTE));
	expect(await client.read(createRequirement(START_TIME))).toEqual([createAccount(START_TIME)]);
	for (let session = 1; session < 10; session++) {
		client.now += SECOND;
		await client.read(createRequirement(client.now));
	}
	expect(client.requestCount).toBe(1);
});

test("routine reads come every five to six minutes, however often they are asked for", async () => {
	const requestCount = await countRequestsInHour(createClient(), () => ROUTINE);
	expect(requestCount).toBeGreaterThanOrEqual(10);
	expect(requestCount).toBeLessThanOrEqual(12);
});

test.each([
	["responds", false],
	["is down", true],
])("an hour of failures costs one more request than omp's own poll, while the endpoint %s", async (_, isDown) => {
	const client = Object.assign(createClient(), { isDown });
	expect(await countRequestsInHour(client, now => createRequirement(now + 1))).toBeLessThanOrEqual(13);
});

test.each([
	["responds", false],
	["is down", true],
])("a check for billed usage fetches once a minute at most, while the endpoint %s", async (_, isDown) => {
	const client = Object.assign(createClient(createAccount(START_TIME)), { isDown });
	const requestCount = await countRequestsInHour(client, () => ({ kind: "billing" }));
	expect(requestCount).toBeGreaterThanOrEqual(isDown ? 10 : 55);
	expect(requestCount).toBeLessThanOrEqual(isDown ? 20 : 60);
});

test("the last good report is not used once it is stale", async () => {
	const client = Object.assign(createClient(createAccount(START_TIME - HOUR, createWindow("5h", 100, HOUR))), {
		isDown: true,
	});
	expect(await client.read(createRequirement(START_TIME))).toEqual([]);
	expect(await client.read(ROUTINE)).toEqual([]);
});

test("after the forced fetch, an older report is used only if a gating window is near exhaustion", () => {
	const getUsableWith = window => {
		const usage = {
			accounts: [createAccount(START_TIME - MINUTE, window)],
			nextReadAt: START_TIME + MINUTE,
			forcedAt: START_TIME - MINUTE,
		};
		return getUsableAccounts(usage, createRequirement(START_TIME), START_TIME);
	};
	expect(getUsableWith(createWindow("5h", 99, HOUR))).toHaveLength(1);
	expect(getUsableWith(createWindow("5h", 89, HOUR))).toEqual([]);
	expect(getUsableWith(createWindow("opus", 100, HOUR))).toEqual([]);
});

test("an account without a fresh report does not delay another", async () => {
	const client = createClient(createAccount(START_TIME), { ...createAccount(START_TIME - HOUR), id: "stale" });
	expect(await client.read(createRequirement(START_TIME))).toEqual([createAccount(START_TIME)]);
	expect(client.requestCount).toBe(0);
});

test("usage stored before a clock rollback is fetched again", () => {
	const futureUsage = {
		accounts: [createAccount(START_TIME + HOUR)],
		nextReadAt: START_TIME + HOUR,
		forcedAt: START_TIME + HOUR,
	};
	expect(getUsableAccounts(futureUsage, ROUTINE, START_TIME)).toEqual([]);
	expect(needsFetch(futureUsage, ROUTINE, START_TIME)).toBe(true);
	expect(needsFetch(futureUsage, createRequirement(START_TIME), START_TIME)).toBe(true);
});
