// The configurations that `nights` and `evening` compare.

import { join } from "node:path";
import { MINUTE } from "../../time";
import { WITH_EXTENSION, WITH_OMP_WAIT, WITHOUT_EXTENSION } from "./tools";

/**
 * omp's default number of retries and longest wait. Its backoff runs on real timers, so it is shortened, and the retries
 * are exhausted before the clock moves.
 */
export const OMP_RETRIES = { maxRetries: 10, maxDelayMs: 5 * MINUTE, baseDelayMs: 1 };

/** omp's own wait, with no limit on the number of retries or on a delay. The backoff is omp's default. */
const WITH_UNLIMITED_RETRIES = {
	...WITH_OMP_WAIT,
	retry: { ...WITH_OMP_WAIT.retry, maxRetries: 1_000_000, maxDelayMs: 0, baseDelayMs: 500 },
	preloads: [join(import.meta.dirname, "retry-timers.ts")],
	// The mock's errors have `x-should-retry: false`, which omp treats as exhausted retries. For the other subjects that
	// stands in for the 12 minutes of an outage in which omp uses up its default retries.
	outageHeaders: { "x-should-retry": "true" },
};

const SUBJECTS = {
	"This extension": WITH_EXTENSION,
	"omp's own wait": WITH_OMP_WAIT,
	"The same, with unlimited retries": WITH_UNLIMITED_RETRIES,
	"Plain omp": WITHOUT_EXTENSION,
};

/** Returns the subjects by their column titles. SUBJECTS=extension,plain selects those whose titles have such a word. */
export function selectSubjects() {
	const words = process.env.SUBJECTS?.split(",") ?? [""];
	const isSelected = ([title]) => words.some(word => title.toLowerCase().includes(word));
	return Object.fromEntries(Object.entries(SUBJECTS).filter(isSelected));
}
