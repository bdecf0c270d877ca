/** A report's findings. A channel is rightly called slow if the machine stalled, which the events' latency then shows. */
export const findingsOf = ({ findings, latency }) =>
  findings.filter(({ symptom }) => symptom !== 'slow channel' || latency.max < 1000);
