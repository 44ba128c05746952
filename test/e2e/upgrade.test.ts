// The samples are what release 0.2 stored for a waiting session with two queued prompts, less omp's system prompt.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { getPromptsByRequest, RESUME_OVERDUE } from "../support/queue";
import { scenario } from "../support/scenario";
import { waitForTicks, waitUntil } from "../support/wait";

const [INDEXES, DOCS] = ["Then add the indexes", "And update the docs"];

const readSample = name => readFileSync(join(import.meta.dirname, "../formats", name), "utf8");

scenario("a wait and a queue that release 0.2 stored are listed, and resume in order", async (testEnv, api) => {
	const file = testEnv.write("session.jsonl", readSample("session-v2.jsonl").replaceAll("/project", testEnv.cwd));
	const record = { ...JSON.parse(readSample("record-v2-queue.json")), cwd: testEnv.cwd, file };
	testEnv.write(join(testEnv.store, `sessions/${record.id}.${record.key}.json`), record);
	testEnv.advanceClockTo(record.updatedAt);
	expect(await testEnv.listSessions()).toMatchObject([{ state: "stopped", limit: "Claude 5 Hour limit" }]);

	const omp = await testEnv.startRpc("--resume", file, RESUME_OVERDUE);
	await omp.waitForCountdown();
	expect(omp.widget).toContain(`queued: ${INDEXES} (+1)`);
	expect(api.requests).toEqual([]);
	testEnv.advanceClockTo(record.wait.dueAt);
	await waitUntil(() => api.succeeded.length >= 3);
	await waitForTicks();
	expect(getPromptsByRequest(api, [INDEXES, DOCS])).toEqual([[], [INDEXES], [INDEXES, DOCS]]);
	const { stdout } = await testEnv.runCli("log");
	expect(stdout.match(/limit reached|Queued\. \d|not sent/g)).toEqual(["limit reached", "Queued. 1", "Queued. 2"]);
});
