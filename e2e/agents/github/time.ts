// GitHub keeps times to the second, so two things that happen within one second cannot be put in order by their times.

/** The wall clock in whole seconds since 1970, which is how the stand-in holds every time. */
export const now = () => Math.floor(Date.now() / 1000);

export const timestamp = (seconds: number) =>
  new Date(seconds * 1000).toISOString().replace(".000Z", "Z");

export const optionalTimestamp = (seconds: number | undefined) =>
  seconds === undefined ? null : timestamp(seconds);
