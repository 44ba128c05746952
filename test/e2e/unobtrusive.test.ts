// With no limit, omp behaves as it does without the extension.

import { expect } from "vitest";
import { delegateToSubagents } from "../support/delegate";
import { TASK } from "../support/environment";
import { scenario } from "../support/scenario";
import { waitUntil } from "../support/wait";
import { anthropic } from "../support/wire";

/** Returns a response that pauses before the end of its first block, until `released` settles. */
async function createPausedResponse(blocks, released) {
	const response = anthropic.createResponse(blocks);
	const text = await response.text();
	const splitIndex = text.indexOf("event: content_block_stop");
	async function* generateBody() {
		yield text.slice(0, splitIndex);
		await released;
		yield text.slice(splitIndex);
	}
	return new Response(generateBody, { headers: response.headers });
}

scenario("omp still launches a subagent before the call for it has ended", async (testEnv, api) => {
	const delegation = delegateToSubagents(testEnv, 2, 0, { rejectsRequests: false });
	const launched = waitUntil(() => delegation.findFirstRequests(api.succeeded).length);
	const createToolCall = api.reply;
	api.reply = () => createPausedResponse(createToolCall(), launched);
	const omp = await testEnv.startRpc();
	omp.prompt(TASK);
	expect(await launched).toBeGreaterThan(0);
});
