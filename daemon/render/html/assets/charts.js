// What all charts share: the result that they draw, units, colours and axes.
'use strict';

const result = JSON.parse(document.getElementById('result').textContent);
const colours = {
  ink: '#1c2430', grey: '#7d8896', blue: '#0072b2', orange: '#e69f00', green: '#009e73', red: '#a84300', purple: '#cc79a7',
  series: ['#0072b2', '#e69f00', '#009e73', '#cc79a7', '#56b4e9', '#d55e00', '#f0e442'],
};
const [second, minute, hour, day] = [1, 60, 3600, 86400];

Object.assign(Chart.defaults, {animation: false, maintainAspectRatio: false, color: '#566170', borderColor: '#e8ebf0', locale: 'en'});
Chart.defaults.devicePixelRatio = Math.max(2, window.devicePixelRatio);  // sharp on paper too
Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;

// Breaks a text between words, or else within one, into lines that fit a tooltip on this chart.
function wrapped(text, {ctx, width}) {
  ctx.save();
  ctx.font = `bold 12px ${Chart.defaults.font.family}`;
  const fits = (line) => ctx.measureText(line).width <= width - 44;
  const lines = [''];
  for (const piece of text.split(/(?<= )/).flatMap((word) => fits(word) ? [word] : [...word])) {
    fits(lines.at(-1) + piece) ? lines[lines.length - 1] += piece : lines.push(piece);
  }
  ctx.restore();
  return lines.length === 1 ? text : lines;
}

function fitTooltips({callbacks = {}}) {
  for (const name of ['title', 'label'].filter((each) => callbacks[each])) {
    const textOf = callbacks[name];
    callbacks[name] = (items) => items.length === 0 ? '' : wrapped(textOf(items), [items].flat()[0].chart);
  }
}

// A browser restores menus after Back, and does not say so.
function drawNowAndAfterBack(redraw) {
  redraw();
  addEventListener('pageshow', ({persisted}) => persisted && redraw());
}

function draw(parent, description, config) {
  fitTooltips(config.options.plugins?.tooltip ?? {});
  const canvas = element('canvas', {role: 'img', ariaLabel: description});
  parent.append(element('div', {className: 'chart'}, canvas));
  return new Chart(canvas, config);
}

function erase(parent) {
  parent.querySelectorAll('canvas').forEach((canvas) => Chart.getChart(canvas).destroy());
  parent.querySelectorAll('figure, .chart').forEach((drawn) => drawn.remove());
}

// `size` is the unit in the amounts of the result.
function unitOf(resource) {
  const known = new Map([
    ['cpus', ['CPUs', 'CPU-hours', 1]], ['gpus', ['GPUs', 'GPU-hours', 1]],
    ['mem', ['GB of memory', 'GB-hours of memory', 1024]], ['disk', ['GB of disk', 'GB-hours of disk', 1024]],
  ]);
  const [name, hours, size] = known.get(resource) ?? [resource, `${resource}-hours`, 1];
  return {name, hours, size, hoursIn: (totals) => (Object.hasOwn(totals, resource) ? totals[resource] : 0) / size / hour};
}

function numberText(value) {
  return value.toLocaleString('en', Math.abs(value) >= 100 ? {maximumFractionDigits: 0} : {maximumSignificantDigits: 3});
}

// "2h 10m"
function durationText(seconds) {
  if (seconds < minute) {
    return `${numberText(seconds)}s`;
  }
  const units = [[day, 'd'], [hour, 'h'], [minute, 'm'], [second, 's']];
  const first = units.findIndex(([size]) => seconds >= size);
  const [[large, largeName], [small, smallName]] = units.slice(first);
  const rest = Math.floor(seconds % large / small);
  return `${Math.floor(seconds / large)}${largeName}${rest > 0 ? ` ${rest}${smallName}` : ''}`;
}

// A name that is written from right to left keeps to its place, and a long one leaves room for the chart.
function nameText(name) {
  const letters = [...name];
  return `\u2068${letters.length > 40 ? `${letters.slice(0, 39).join('')}…` : name}\u2069`;
}

// The result's times carry the offset of its zone, so the reader's own zone plays no part.
const secondsOf = (time) => Date.parse(time) / 1000;
const localText = (time) => time.slice(0, 19).replace('T', ' ');
const offsetOf = (time) => secondsOf(`${time.slice(0, 19)}Z`) - Math.floor(secondsOf(time));
const dateText = (local, parts) => new Date(local * 1000).toLocaleString('en-GB', {...parts, timeZone: 'UTC'});

const roundSteps = [1, 2, 5, 15, 30, minute, 2 * minute, 5 * minute, 15 * minute, 30 * minute, hour, 2 * hour, 3 * hour, 6 * hour,
  12 * hour, day, 2 * day, 7 * day, 14 * day];

// Round local times between two others, with their labels.
function roundTimes(from, to, most) {
  const times = [];
  const step = roundSteps.find((size) => (to - from) / size <= most);
  if (step) {
    const clock = {hour: '2-digit', minute: '2-digit', second: step < minute ? '2-digit' : undefined};
    for (let time = Math.ceil(from / step) * step; time <= to; time += step) {
      times.push([time, dateText(time, time % day === 0 ? {day: 'numeric', month: 'short'} : clock)]);
    }
    return times;
  }
  const months = [1, 2, 3, 6, 12, 24, 60, 120].find((count) => (to - from) / (count * 30 * day) <= most) ?? 600;
  for (let month = 0; Date.UTC(1970, month) / 1000 <= to; month += months) {
    const time = Date.UTC(1970, month) / 1000;
    if (time >= from) {
      times.push([time, dateText(time, {year: 'numeric', month: months < 12 ? 'short' : undefined})]);
    }
  }
  return times;
}

function timeAxis(times, zone) {
  const [first, last] = [times[0], times.at(-1)];
  const localOf = (time) => secondsOf(time) + offsetOf(time);
  const labels = new Map();
  const afterBuildTicks = (axis) => {
    axis.ticks = roundTimes(localOf(first), localOf(last), Math.max(2, axis.chart.width / 85)).map(([local, label]) => {
      const value = local - offsetOf(times.findLast((time) => localOf(time) <= local) ?? first);
      labels.set(value, label);
      return {value};
    });
  };
  const [firstDay, lastDay] = [first.slice(0, 10), last.slice(0, 10)];
  return {
    type: 'linear', min: secondsOf(first), max: secondsOf(last), afterBuildTicks,
    ticks: {callback: (value) => labels.get(value), maxRotation: 0},
    title: {display: true, padding: 0, text: `${firstDay}${lastDay === firstDay ? '' : ` to ${lastDay}`}, ${zone}`},
  };
}

const titled = (text, axis = {}) => ({title: {display: true, text}, ...axis});
