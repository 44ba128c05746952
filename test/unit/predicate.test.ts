import { describe, expect, test } from "vitest";
import { classifyFailure, findBlockInReport, isRetryable } from "../../predicate";
import { DAY, HOUR, MINUTE, SECOND } from "../../time";
import { createAccountUsage, createFailure, createWindow, START_TIME } from "./helpers";

const getBlock = (overrides, ...windows) =>
	classifyFailure(createFailure(overrides), { accounts: [createAccountUsage("a", ...windows)] }).block;
const getBlockWithoutUsage = overrides => classifyFailure(createFailure(overrides), { accounts: [] }).block;

describe("a limit with an exhausted window", () => {
	test("waits for that window", () => {
		expect(getBlock({}, createWindow("5h", 100, HOUR), createWindow("7d", 30, DAY))).toMatchObject({
			cause: "limit",
			basis: "report",
			label: "Claude 5h",
			resetAt: START_TIME + HOUR,
			utilization: { a: { "5h": 100 } },
		});
	});

	test("waits for the last of several, even if the error names the first", () => {
		const windows = [createWindow("5h", 100, HOUR), createWindow("7d", 100, DAY)];
		expect(getBlock({}, ...windows)).toMatchObject({ window: "7d", resetAt: START_TIME + DAY });
		expect(getBlock({ retryAfterMs: HOUR }, ...windows)).toMatchObject({ window: "7d", resetAt: START_TIME + DAY });
	});

	test("does not believe a retry delay that is far too short", () => {
		expect(getBlock({ retryAfterMs: 2 * MINUTE }, createWindow("5h", 100, HOUR)).resetAt).toBe(START_TIME + HOUR);
	});

	test("waits the window's length at most when no reset is stated anywhere", () => {
		const exhausted = { ...createWindow("7d", 100), durationMs: 7 * DAY };
		expect(getBlock({}, exhausted)).toMatchObject({ basis: "latest", resetAt: START_TIME + 7 * DAY });
		expect(getBlock({ retryAfterMs: HOUR }, exhausted)).toMatchObject({ window: "7d", resetAt: START_TIME + HOUR });
	});

	test("goes by the error when our clock is minutes off", () => {
		expect(getBlock({ retryAfterMs: HOUR }, createWindow("5h", 100, HOUR - 4 * MINUTE))).toMatchObject({
			window: "5h",
			resetAt: START_TIME + HOUR,
		});
	});

	test("takes the report's exact time where the error has rounded it", () => {
		const resetsIn = HOUR - 25 * SECOND;
		expect(getBlock({ retryAfterMs: HOUR }, createWindow("5h", 100, resetsIn)).resetAt).toBe(START_TIME + resetsIn);
		const late = { requestedAt: START_TIME + 300, at: START_TIME + 400, retryAfterMs: 10 * SECOND };
		expect(getBlock(late, createWindow("5h", 100, 10 * SECOND)).resetAt).toBe(START_TIME + 10 * SECOND);
	});
});

describe("an error that states a retry delay", () => {
	test("is waited for with no report, and with a healthy one", () => {
		expect(getBlockWithoutUsage({ retryAfterMs: HOUR })).toMatchObject({
			basis: "refusal",
			resetAt: START_TIME + HOUR,
		});
		expect(getBlock({ retryAfterMs: HOUR }, createWindow("5h", 10, 3 * HOUR))).toMatchObject({
			resetAt: START_TIME + HOUR,
		});
	});

	test("is named after the window that resets then, though its utilization is 70", () => {
		expect(getBlock({ retryAfterMs: HOUR }, createWindow("5h", 70, HOUR))).toMatchObject({
			basis: "refusal",
			label: "Claude 5h",
		});
	});

	test.each([
		[429, "limit"],
		[503, "outage"],
	])("is waited for when it is a gateway's %i, as a %s", (status, cause) => {
		expect(getBlockWithoutUsage({ kind: "transient", status, retryAfterMs: HOUR })).toMatchObject({
			cause,
			resetAt: START_TIME + HOUR,
		});
	});
});

describe("a limit with no retry delay", () => {
	test("waits for the first window at 90 or more", () => {
		const block = getBlock({}, createWindow("5h", 90, HOUR), createWindow("7d", 99, DAY));
		expect(block).toMatchObject({ basis: "meter", resetAt: START_TIME + HOUR });
	});

	test("is not taken for available quota when our clock is ahead of a nearly exhausted window's reset", () => {
		expect(getBlock({}, createWindow("5h", 99, -3 * MINUTE))).toMatchObject({ basis: "meter", resetAt: START_TIME });
	});

	test("is tried in 15 minutes when there is no report", () => {
		expect(getBlockWithoutUsage({})).toMatchObject({
			cause: "limit",
			basis: "nothing",
			resetAt: START_TIME + 15 * MINUTE,
		});
	});

	test("is left alone when the report shows quota available", () => {
		expect(
			classifyFailure(createFailure(), { accounts: [createAccountUsage("a", createWindow("5h", 89, HOUR))] }),
		).toEqual({ kind: "quotaAvailable" });
	});
});

test("an overload is an outage, tried in 2 s, whatever the utilization is", () => {
	const block = getBlock({ kind: "transient", status: 529 }, createWindow("5h", 100, HOUR));
	expect(block).toMatchObject({ cause: "outage", resetAt: START_TIME + 2 * SECOND });
});

test("a dead credential and a bad request are not retryable", () => {
	const kinds = ["limit", "transient", "billingCap", "credential", "other"];
	expect(kinds.filter(kind => isRetryable(createFailure({ kind })))).toEqual(["limit", "transient", "billingCap"]);
});

describe("with several accounts", () => {
	const first = { ...createAccountUsage("a", createWindow("7d", 100, DAY)), credentialId: 1 };
	const second = (percent = 100) => ({
		...createAccountUsage("b", createWindow("5h", percent, HOUR)),
		credentialId: 2,
	});
	const createRejection = overrides => createFailure({ credentialId: 1, retryAfterMs: DAY, ...overrides });

	test("the wait is for whichever is free first, and names it", () => {
		expect(classifyFailure(createRejection(), { accounts: [first, second()] }).block).toMatchObject({
			accountName: "b",
			resetAt: START_TIME + HOUR,
		});
	});

	test("one without a report counts by the wait that it was rejected with", () => {
		const credentialBlocks = [{ credentialId: 2, until: START_TIME + HOUR }];
		expect(classifyFailure(createRejection(), { accounts: [first], credentialBlocks }).block.resetAt).toBe(
			START_TIME + HOUR,
		);
	});

	test("so does one whose report states no reset", () => {
		const untimed = { ...second(), windows: [createWindow("5h", 100)] };
		const credentialBlocks = [{ credentialId: 2, until: START_TIME + HOUR }];
		expect(classifyFailure(createRejection(), { accounts: [first, untimed], credentialBlocks }).block.resetAt).toBe(
			START_TIME + HOUR,
		);
	});

	test("one that is nearly exhausted counts when no wait is stated", () => {
		expect(
			classifyFailure(createRejection({ retryAfterMs: undefined }), { accounts: [first, second(99)] }).block.resetAt,
		).toBe(START_TIME + HOUR);
	});

	test("another's healthy report does not speak for the rejected one", () => {
		expect(classifyFailure(createRejection({ retryAfterMs: undefined }), { accounts: [second(10)] }).block.basis).toBe(
			"nothing",
		);
	});

	test("a spare one is tried at once only if omp has not tried it", () => {
		const accounts = [first, second(10)];
		expect(classifyFailure(createRejection({ hasUntriedCredentials: true }), { accounts }).block.resetAt).toBe(
			START_TIME,
		);
		expect(classifyFailure(createRejection(), { accounts }).block.resetAt).toBe(START_TIME + DAY);
	});

	test("the report alone shows a block only when every one is exhausted", () => {
		expect(findBlockInReport(createFailure(), [first, second(99)], START_TIME)).toBeUndefined();
		expect(findBlockInReport(createFailure(), [first, second()], START_TIME).resetAt).toBe(START_TIME + HOUR);
	});
});
