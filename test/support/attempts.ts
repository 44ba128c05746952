// Helpers for tests in which resume attempts fail.

import { MINUTE } from "../../time";
import { TASK } from "./environment";
import { waitUntil } from "./wait";
import { createHttpError } from "./wire";

export const createOverloadError = () => createHttpError(529, "Overloaded");

/** Starts omp over RPC, sends a prompt that hits the test's error, and waits for the countdown. */
export async function startFailedSession(testEnv) {
	const omp = await testEnv.startRpc();
	omp.prompt(TASK);
	await omp.waitForCountdown();
	return omp;
}

/** Triggers `count` failed attempts, `intervalMs` apart. Returns early if the wait ends. */
export async function failAttempts(testEnv, omp, count, intervalMs = 15 * MINUTE) {
	for (let attempt = 0; attempt < count && omp.widget; attempt++) {
		const rejectedCount = testEnv.api.rejected.length;
		testEnv.advanceClock(intervalMs);
		await waitUntil(
			() => !omp.widget || (testEnv.api.rejected.length > rejectedCount && / in (?!0s)\d/.test(omp.widget)),
		);
		await omp.waitForIdle();
	}
}

/** omp puts this before the first message of each day, so before a resume that comes after midnight. */
const DATE_REMINDER = /<system-reminder>\\nToday: .*?<\/system-reminder>\\n/g;

/** Counts the messages and content blocks in a request that equal `text`. */
export const countMessages = ({ body }, text) => body.replace(DATE_REMINDER, "").split(JSON.stringify(text)).length - 1;

export const getTitles = pushes => pushes.map(push => push.headers.title);

export const GATEWAY_SETUP = { logins: [], model: "gateway/large" };

/** Adds a custom provider that has no usage report. Its base URL is routed to the mock provider. */
export function addGateway(testEnv) {
	const models = [{ id: "large", name: "Large", contextWindow: 200_000, maxTokens: 8000 }];
	const provider = { baseUrl: "https://api.anthropic.com", api: "anthropic-messages", apiKey: "key-a", models };
	testEnv.write(".omp/agent/models.yml", { providers: { gateway: provider } });
}
