// Measures the time that the extension adds to omp's start.

import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../support/environment";
import { Rpc } from "../support/process";
import {
	chooseSize,
	formatMs,
	getMedian,
	measureInterleaved,
	printRow,
	WITHOUT_EXTENSION,
	withTestEnvironment,
} from "./tools";

const formatRange = values =>
	`${formatMs(getMedian(values))} (${formatMs(Math.min(...values))} to ${formatMs(Math.max(...values))})`;

/** Prints the median and interquartile range of the paired differences, since consecutive runs share the machine's speed. */
function printComparison(name, [extensionTimes, baselineTimes]) {
	const added = extensionTimes.map((time, run) => time - baselineTimes[run]).sort((a, b) => a - b);
	const getQuartile = n => Math.round(added[Math.round(((added.length - 1) * n) / 4)]);
	printRow(
		name,
		formatRange(extensionTimes),
		formatRange(baselineTimes),
		`${getQuartile(2)} ms (${getQuartile(1)} to ${getQuartile(3)})`,
	);
}

/** Reads the time from omp's PI_TIMING output. */
async function measureLoadTime(testEnv) {
	const { stderr } = await testEnv.spawn([...testEnv.omp, "-p", "Hello"], { env: { PI_TIMING: "x" } }).done;
	return Number(stderr.match(/^\s*loadExtensions: ([\d.]+)ms/m)?.[1] ?? 0);
}

async function measureStartTime(testEnv) {
	const startedAt = performance.now();
	const omp = testEnv.spawn([...testEnv.omp, "--mode", "rpc"], { stdin: "pipe" }, Rpc);
	omp.send({ type: "get_state" });
	while (!omp.frames.some(frame => frame.command === "get_state")) await Bun.sleep(2);
	const time = performance.now() - startedAt;
	await omp.kill();
	return time;
}

const installEmptyExtension = testEnv =>
	testEnv.write(".omp/agent/extensions/empty/index.ts", "export default () => {};");

/** In a home where omp has run before, so that only the extension is new. */
function measureFirstLoadTime() {
	return withTestEnvironment({ ...WITHOUT_EXTENSION, realClock: true }, async testEnv => {
		await measureLoadTime(testEnv);
		symlinkSync(ROOT, join(testEnv.agentDir, "extensions/omp-auto-resume"));
		return measureLoadTime(testEnv);
	});
}

export async function benchmarkStart() {
	printRow("Start", "With the extension", "Without", "Added");
	printRow("Loading extensions", ...(await measureInterleaved(chooseSize(5), measureLoadTime)).map(formatRange));
	printComparison(
		"omp's whole start, to its first RPC answer",
		await measureInterleaved(chooseSize(41), measureStartTime),
	);
	const emptyExtensionSamples = await measureInterleaved(chooseSize(41), measureStartTime, installEmptyExtension);
	printComparison("The same, beside an extension that does nothing", emptyExtensionSamples);
	const firstLoadTimes = [];
	while (firstLoadTimes.length < chooseSize(3)) firstLoadTimes.push(await measureFirstLoadTime());
	printRow("Loading extensions, the first time after an install", formatRange(firstLoadTimes), "");
}
