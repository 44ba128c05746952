// Pure: the texts that the runner sends to a task's agent.

import type { CheckResult, Task } from "../store/task";

const RETRY_NOTE = "An earlier attempt at this task did not finish. Its changes, if any, are in the working directory.";

export function describeCheckFailure({ status, exitCode }: CheckResult): string {
	if (status === "timedOut") return "The check timed out";
	return exitCode === null ? "The check was killed" : `The check failed with exit code ${exitCode}`;
}

function formatCheckMessage(check: CheckResult): string {
	const indent = (text: string) => text.replace(/^/gm, "    ");
	const output = check.output ? `The end of its output:\n\n${indent(check.output)}` : "It printed nothing.";
	const request = "Fix the cause. The check runs again when you finish.";
	return `${describeCheckFailure(check)}. Its command:\n\n${indent(check.command)}\n\n${output}\n\n${request}`;
}

/** Returns the text of `task.run.message`. */
export function formatTaskMessage({ run, prompt, check, changes }: Task): string {
	if (run?.message.kind === "prompt") return changes?.fileCount ? `${prompt}\n\n${RETRY_NOTE}` : prompt;
	return run?.message.kind === "checkFailure" && check ? formatCheckMessage(check) : "continue";
}
