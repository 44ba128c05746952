// Measures one run of the companion command, from its start to its exit. It needs GNU time.

import { join } from "node:path";
import { getCliCommand } from "../support/launching";
import { chooseSize, formatMb, formatMs, getMedian } from "./tools";

async function measureRun(testEnv, args) {
	// Linux keeps a peak of resident memory across `exec`, so a direct child could report this process's own.
	const usagePath = join(testEnv.home, "resource-usage");
	const command = ["/usr/bin/time", "-f", "%M", "-o", usagePath, ...getCliCommand(testEnv, ...args)];
	const start = performance.now();
	const child = testEnv.spawn(command);
	await child.done;
	const wallMs = performance.now() - start;
	if (child.process.exitCode !== 0) throw new Error(`"${args.join(" ")}" failed: ${child.stderr}`);
	const cpuMs = Number(child.process.resourceUsage().cpuTime.total) / 1000;
	return { wallMs, cpuMs, peakBytes: 1024 * testEnv.read(usagePath), lineCount: child.stdout.split("\n").length - 1 };
}

/** Returns table cells with the medians of `runCount` runs. One more run before them fills Bun's transpiler cache. */
export async function measureCommand(testEnv, args, runCount = 5) {
	const runs = [];
	while (runs.length <= chooseSize(runCount)) runs.push(await measureRun(testEnv, args));
	const getMedianOf = name => getMedian(runs.slice(1).map(run => run[name]));
	return [
		formatMs(getMedianOf("wallMs")),
		`${formatMs(getMedianOf("cpuMs"))} of CPU`,
		`${formatMb(getMedianOf("peakBytes"))} at peak`,
		`${getMedianOf("lineCount")} lines`,
	];
}
