// Preloaded into omp and the companion command. Shifts the wall clock and no timer, as a system suspend does.

const RealDate = Date;
/** Shared memory, so that every read after `advanceClock` sees the new offset, at no cost in system calls. */
const offsetMs = new Float64Array(Bun.mmap(process.env.CLOCK_OFFSET_FILE).buffer);

const getNow = () => RealDate.now() + offsetMs[0];

globalThis.Date = new Proxy(RealDate, {
	construct: (_, args, target) => Reflect.construct(RealDate, args.length > 0 ? args : [getNow()], target),
	get: (_, key) => (key === "now" ? getNow : RealDate[key]),
});
