import { expect, test } from "vitest";
import { formatCountdown, HOUR, MINUTE } from "../../time";
import { START_TIME } from "./helpers";

test("a countdown has two units", () => {
	const countdowns = [-5, 1500, 2 * HOUR + 13.5 * MINUTE, 50 * HOUR + MINUTE].map(ms =>
		formatCountdown(START_TIME + ms, START_TIME),
	);
	expect(countdowns).toEqual(["0s", "2s", "2h14m", "2d2h"]);
});
