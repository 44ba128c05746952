// Assertions that most end-to-end tests share.

import { expect } from "vitest";
import { HOUR } from "../../time";
import { waitForTicks, waitUntil } from "./wait";

export async function expectSingleResume(api, omp, notBefore) {
	await omp.waitForToast(/Resumed after/);
	await waitForTicks();
	expect(api.succeeded).toHaveLength(1);
	expect(api.succeeded[0].at).toBeGreaterThanOrEqual(notBefore);
	expect(omp.widget).toBeUndefined();
}

export async function expectNoRequests(testEnv) {
	const requestCount = testEnv.api.requests.length;
	testEnv.advanceClock(200 * HOUR);
	await waitForTicks();
	expect(testEnv.api.requests).toHaveLength(requestCount);
}

export const WAITING_RESUMED_FINISHED = ["omp is waiting", "omp resumed", "omp finished"];

export async function expectPushTitles(api, titles) {
	await waitUntil(() => api.pushes.length >= titles.length);
	expect(api.pushes.map(push => push.headers.title)).toEqual(titles);
}
