// The orderings of a message and an approval that are too brief to produce in the real omp.

import { expect, test } from "vitest";
import { DialogTracker } from "../../extension/agent/dialog-tracker";

const REQUEST = {
	approvalId: "a",
	toolName: "write",
	input: { path: "notes.md", options: { force: true } },
	prompt: { compact: "Allow tool: write" },
	answerable: true,
};

function createTracker() {
	const events = [];
	const pendingApprovals = [];
	const ctx = { getPendingToolApprovals: () => pendingApprovals, getPendingPlanReview() {} };
	return { events, pendingApprovals, tracker: new DialogTracker({ ctx }, event => events.push(event)) };
}

test("an approval is reported at once, and its dialog waits for a steering message that is on its way", async () => {
	const { tracker, events } = createTracker();
	const steering = Promise.withResolvers();
	tracker.trackSteering(steering.promise);
	const handled = tracker.handleApprovalRequest(REQUEST);
	expect(events).toMatchObject([{ type: "dialogsChanged", dialogs: [{ id: "a" }] }]);
	expect(await Promise.race([handled, Bun.sleep(20).then(() => "pending")])).toBe("pending");
	steering.reject(new Error("dropped"));
	await handled;
});

test("an approval that raised no event is found, with all its arguments, when a dialog opens", () => {
	const { tracker, events, pendingApprovals } = createTracker();
	pendingApprovals.push(REQUEST);
	tracker.handleDialogChange("dialog");
	expect(events[0].dialogs[0].blocks).toEqual([
		{ kind: "heading", text: "Tool: write" },
		{ kind: "code", label: "path", text: "notes.md" },
		{ kind: "code", label: "options", text: '{\n  "force": true\n}' },
	]);
	pendingApprovals.pop();
	tracker.handleDialogChange(undefined);
	expect(events.at(-1).dialogs).toEqual([]);
});

test("an approval that ends in omp is reported once, and leaves no unidentified dialog", async () => {
	const { tracker, events } = createTracker();
	await tracker.handleApprovalRequest(REQUEST);
	tracker.handleDialogChange("dialog");
	await tracker.handleApprovalEnd({ approvalId: "a", approved: false });
	expect(events.slice(1)).toEqual([
		{ type: "approvalAnswered", what: "approval", text: "Allow tool: write", isApproved: false },
		{ type: "dialogsChanged", dialogs: [] },
	]);
});
