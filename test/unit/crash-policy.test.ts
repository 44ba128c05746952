import { expect, test } from "vitest";
import { addCrash, isCrash, isCrashLimitReached } from "../../launch/crash-policy";
import { formatExitCode } from "../../presentation/exit-code";
import { MINUTE } from "../../time";

test.each([
	[137, null, true],
	[139, null, true],
	[1, "exit", true],
	[0, "exit", false],
	[129, "exit", false],
	[130, "exit", false],
	[143, null, false],
	[1, "user", false],
	[137, "down", false],
])("exit code %i with endedBy %s is a crash: %s", (exitCode, endedBy, expected) => {
	expect(isCrash({ exitCode, isRequested: false }, endedBy)).toBe(expected);
	expect(isCrash({ exitCode, isRequested: true }, endedBy)).toBe(false);
});

test("an exit is described by its signal or its code", () => {
	expect([134, 139, 1, 255].map(formatExitCode)).toEqual(["SIGABRT", "SIGSEGV", "exit code 1", "exit code 255"]);
});

test.each([
	[[0, 1], false],
	[[0, 30, 59], true],
	[[0, 30, 60], false],
	[[0, 30, 60, 89], true],
])("crashes at minutes %j reach the limit: %s", (minutes, expected) => {
	const crashTimes = minutes.reduce((times, minute) => addCrash(times, minute * MINUTE), []);
	expect(isCrashLimitReached(crashTimes)).toBe(expected);
});
