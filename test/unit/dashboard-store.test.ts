import { copyFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { getSessionLink, readOriginToken, readServerFiles } from "../../store/dashboard";
import { addDismissal, readDismissals } from "../../store/dismissals";
import { createTempDirectory } from "./helpers";

const SAMPLES = join(import.meta.dirname, "../formats");
const ORIGIN = "https://dash.example.test";

test("version 1 of the dashboard's files is read, and a token only for its own origin", () => {
	const [server] = readServerFiles(SAMPLES);
	expect(server).toMatchObject({ port: 8787, origin: ORIGIN });
	expect(readOriginToken(SAMPLES, ORIGIN)).toBe(server.token);
	expect(readOriginToken(SAMPLES, "https://other.example.test")).toBeUndefined();
	expect(getSessionLink(SAMPLES, "a b&c")).toBe(`${ORIGIN}/#session=a%20b%26c`);
	expect(getSessionLink(createTempDirectory(), "a")).toBeUndefined();
});

test("version 1 of dismissals.json is read, and a dismissal is pruned once its record is gone", () => {
	const directory = createTempDirectory();
	copyFileSync(join(SAMPLES, "dismissals-v1.json"), join(directory, "dismissals.json"));
	expect(readDismissals(directory)).toMatchObject([{ key: "5d0c7b19e3a4", outcomeAt: 1735696802108 }]);
	addDismissal(directory, { id: "a", key: "b", outcomeAt: null });
	expect(readDismissals(directory)).toEqual([{ id: "a", key: "b", outcomeAt: null }]);
});
