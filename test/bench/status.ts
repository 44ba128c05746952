// Measures the companion command. The records are fixtures, and each live one has its socket in this process.

import { createActivity, writeRecord } from "../support/fixtures";
import { measureCommand } from "./measure-command";
import { chooseSize, printRow, withTestEnvironment } from "./tools";

const FINISHED = { code: "finished", text: "The tests pass." };
/** How many sessions are on record, and how many of them run. */
const SIZES = [
	[10, 10],
	[500, 10],
	[5000, 10],
	[500, 500],
];

async function measureStatus(testEnv, count, runningCount) {
	const { outcome } = createActivity("idle", FINISHED);
	const ended = { wait: null, outcome, endedBy: "user" };
	const fixtures = Array.from({ length: count }, (_, index) =>
		writeRecord(
			testEnv.store,
			{ name: `repo-${index % 500}`, ...(index < runningCount ? {} : ended) },
			index < runningCount,
		),
	);
	printRow(
		`\`status\`, ${count} sessions on record, ${runningCount} running`,
		...(await measureCommand(testEnv, ["status"], 11)),
	);
	for (const { server } of fixtures) if (server) server.close();
}

export async function benchmarkStatus() {
	for (const [count, runningCount] of chooseSize(SIZES, SIZES.slice(0, 1))) {
		await withTestEnvironment({ realClock: true }, testEnv => measureStatus(testEnv, count, runningCount));
	}
	await withTestEnvironment({ realClock: true }, async testEnv => {
		await testEnv.startRpc();
		printRow(
			"`send` to a real omp, until its answer",
			...(await measureCommand(testEnv, ["send", "project", "Hello"], 11)),
		);
	});
}
