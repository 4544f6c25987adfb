// Draws how many jobs waited for each reason, over time.
'use strict';

function drawWaits(section) {
  const {times, wait, labels} = result.series;
  const edges = times.map(secondsOf);
  const looks = [
    ['not_eligible', '#56b4e9'], ['limit', colours.purple], ['outage', colours.green],
    ['resources', colours.orange], ['priority', colours.blue], ['unexplained', colours.grey],
    ['quota', '#882255'], ['borrowing_limit', '#aa4499'], ['lending_limit', '#44aa99'], ['borrowed', '#cc6677'],
    ['strict_fifo', '#332288'], ['admission_check', '#117733'], ['no_node', '#ddcc77'],
  ];
  const stepOf = (index) => Math.min(index, wait.length - 1);
  const jobsIn = (step, reason) => (wait[step][reason] ?? 0) / (edges[step + 1] - edges[step]);
  const datasets = looks.filter(([reason]) => reason in result.wait).map(([reason, colour], index) => ({
    label: labels[reason], data: edges.map((x, edge) => ({x, y: jobsIn(stepOf(edge), reason)})),
    stepped: true, pointRadius: 0, pointHoverRadius: 0, borderWidth: 0, backgroundColor: colour, fill: index === 0 ? 'origin' : '-1',
  }));
  const callbacks = {
    title: ([item]) => localText(times[stepOf(item.dataIndex)]),
    label: (item) => `${item.dataset.label}: ${numberText(item.parsed.y)}`,
  };
  draw(section, 'Jobs waiting over time, by reason', {
    type: 'line', data: {datasets},
    options: {
      interaction: {mode: 'index', intersect: false}, plugins: {tooltip: {callbacks}},
      scales: {x: timeAxis(times, section.dataset.zone), y: titled('waiting, on average', {min: 0, stacked: true})},
    },
  });
}

document.querySelectorAll('#over-time').forEach(drawWaits);
