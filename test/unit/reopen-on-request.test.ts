import { expect, test } from "vitest";
import { toTerminalSession } from "../../launch/reopen-on-request";
import { getRestoreFlags } from "../../registry/restore-policy";

test.each([
	["print", "-p --mode=json --output-schema s.json --tools read", "write", "--tools read --approval-mode write"],
	["print", "--print --untrusted-project --yolo", "yolo", "--untrusted-project --yolo"],
	["rpc", "--mode rpc --no-ui --no-tools", "yolo", "--no-tools"],
	["acp", "--mode acp", "yolo", "--approval-mode always-ask"],
	["acp", "--approval-mode write", "write", "--approval-mode write"],
])("a %s session with %j in mode %s gets the terminal flags %j", (mode, args, approvalMode, expected) => {
	const session = { mode, launch: null, commandLine: { args: args.split(" "), secrets: [], approvalMode } };
	expect(getRestoreFlags(toTerminalSession(session)).join(" ")).toBe(expected);
});
