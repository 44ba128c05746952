import { expect, test } from "vitest";
import { REQUEST_ARRIVAL_TIMEOUT_MS, RequestGate } from "../../extension/agent/gate";

function createClosedGate(now = () => 0) {
	const gate = new RequestGate(now);
	gate.close();
	return gate;
}

test("an open gate admits requests, even after reject()", async () => {
	const gate = new RequestGate();
	gate.reject();
	expect(await gate.admitRequest()).toBe("proceed");
});

test.each([
	["open", "proceed"],
	["reject", "stop"],
])("a held request waits for %s, and the next one is admitted", async (method, expectedResult) => {
	const gate = createClosedGate();
	const heldRequest = gate.admitRequest();
	gate.close();
	expect(await Promise.race([heldRequest, Bun.sleep(0)])).toBeUndefined();
	expect(gate.kind).toBe("holding");
	gate[method]();
	expect(await heldRequest).toBe(expectedResult);
	expect(await gate.admitRequest()).toBe("proceed");
});

test("an abort releases a held request, and an already aborted request is not held", async () => {
	const gate = createClosedGate();
	const controller = new AbortController();
	const heldRequest = gate.admitRequest(controller.signal);
	controller.abort();
	expect(await heldRequest).toBe("aborted");
	gate.close();
	expect(await gate.admitRequest(controller.signal)).toBe("aborted");
	expect(gate.kind).toBe("open");
});

test("the abort of an earlier run does not release a later request", async () => {
	const gate = createClosedGate();
	const earlierController = new AbortController();
	gate.admitRequest(earlierController.signal);
	gate.open();
	gate.close();
	const heldRequest = gate.admitRequest();
	earlierController.abort();
	gate.open();
	expect(await heldRequest).toBe("proceed");
});

test("reject() before the request arrives stops only that request", async () => {
	const gate = createClosedGate();
	gate.reject();
	expect([await gate.admitRequest(), await gate.admitRequest()]).toEqual(["stop", "proceed"]);
});

test("reject() expires if no request arrives", async () => {
	let now = 0;
	const gate = createClosedGate(() => now);
	gate.reject();
	now += REQUEST_ARRIVAL_TIMEOUT_MS + 1;
	expect(await gate.admitRequest()).toBe("proceed");
});
