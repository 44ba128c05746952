import { expect, test } from "vitest";
import { getOfferReason, getRestoreError, getRestoreFlags } from "../../registry/restore-policy";
import { HOUR } from "../../time";

const splitWords = text => text.split(" ").filter(Boolean);

function createRecord(args, approvalMode, { launchedWith, secrets = [] } = {}) {
	const launch = launchedWith === undefined ? null : { name: "api", args: splitWords(launchedWith), extra: [] };
	return { mode: "tui", file: "/a.jsonl", launch, commandLine: { args: splitWords(args), secrets, approvalMode } };
}

test.each([
	["--yolo --model opus", "write", "--model opus --approval-mode write"],
	["--approval-mode=write --auto-approve", "always-ask", "--approval-mode always-ask"],
	["--approval-mode write", "yolo", "--approval-mode yolo"],
	["--yolo", "yolo", "--yolo"],
	["", "always-ask", "--approval-mode always-ask"],
	["", "yolo", ""],
])("flags %j that ended in the mode %s are reopened as %j", (args, mode, expected) => {
	expect(getRestoreFlags(createRecord(args, mode))).toEqual(splitWords(expected));
});

test("edited args apply, but change the approval mode only where the edit does", () => {
	const launched = createRecord("--yolo --untrusted-project", "write", { launchedWith: "--yolo" });
	expect(getRestoreFlags(launched, splitWords("--yolo --model opus")).join(" ")).toBe(
		"--model opus --untrusted-project --approval-mode write",
	);
	expect(getRestoreFlags(launched, splitWords("--approval-mode always-ask")).join(" ")).toBe(
		"--approval-mode always-ask --untrusted-project",
	);
});

test("a secret prevents a reopening, unless the config supplies it again", () => {
	const launched = createRecord("", "yolo", { launchedWith: "", secrets: ["--api-key"] });
	expect(getRestoreError(launched)).toContain("--api-key");
	expect(getRestoreError(launched, ["--api-key=k"])).toBeUndefined();
});

test("overdue is counted from when a wait was due, or from when a turn was cut off", () => {
	const stopped = { endedBy: "down", updatedAt: 0, wait: { stage: "waiting", dueAt: 100 * HOUR } };
	expect(getOfferReason(stopped, 124 * HOUR)).toBeUndefined();
	expect(getOfferReason(stopped, 125 * HOUR)).toContain("overdue");
	expect(getOfferReason({ ...stopped, wait: null }, 25 * HOUR)).toContain("overdue");
});
