import java.text.ParseException;
import java.time.*;
import java.util.*;
import org.quartz.CronExpression;

/**
 * Prints generated schedules and what Quartz makes of them:
 * `java -cp quartz-2.3.2.jar Schedules.java SEED COUNT > schedules.tsv`.
 *
 * A line is a schedule, a zone, a second since 1970, and the next ticks.
 */
public class Schedules {
    static Random random;

    static String pick(String choices) {
        String[] all = choices.split(" ");
        return all[random.nextInt(all.length)];
    }

    static String item(int first, int last, String names) {
        boolean isNamed = names != null && random.nextBoolean();
        String[] values = new String[2];
        Arrays.setAll(values, n -> isNamed ? pick(names) : "" + (first + random.nextInt(last - first + 1)));
        String step = isNamed ? "" : "/" + (1 + random.nextInt(Math.min(last, 9)));
        return switch (random.nextInt(6)) {
            case 0 -> values[0] + step;
            case 1 -> values[0] + "-" + values[1] + step;
            case 2 -> values[0] + "-" + values[1];
            case 3 -> "*" + step;
            default -> values[0];
        };
    }

    static String field(int first, int last, String names) {
        return item(first, last, names) + (random.nextInt(3) == 0 ? "," + item(first, last, names) : "");
    }

    static String days() {
        String week = "SUN MON TUE WED THU FRI sat", weekday = pick(week + " 1 2 6 7");
        String month = random.nextBoolean() ? "*" : field(1, 12, "JAN FEB MAR APR JUN OCT NOV dec");
        return switch (random.nextInt(6)) {
            case 0 -> field(1, 31, null) + " " + month + " ?";
            case 1 -> pick("L LW L-1 L-2 L-3W L-27 L-1W") + " " + month + " ?";
            case 2 -> pick("1 2 15 27 28") + "W " + month + " ?";
            case 3 -> "? " + month + " " + field(1, 7, week);
            case 4 -> "? " + month + " " + weekday + pick("L #1 #2 #4 #5");
            default -> "? " + month + " " + pick("L *") + " " + pick("* 2025 2026-2028 2024/2");
        };
    }

    public static void main(String[] arguments) throws ParseException {
        random = new Random(Long.parseLong(arguments[0]));
        for (int n = Integer.parseInt(arguments[1]); n > 0; n--) {
            String zone = pick("Europe/Berlin America/New_York Australia/Sydney Europe/London"), written;
            Instant from = Instant.ofEpochSecond(1_700_000_000 + random.nextInt(60_000_000));
            if (n % 3 == 0) {
                from = ZoneId.of(zone).getRules().nextTransition(from).getInstant().minusSeconds(random.nextInt(20_000) - 3600);
                written = "0 " + pick("0 30 0,30 10-50/20") + " " + pick("2 1 2,14 1-3 22-2 0/2 1,2,3") + " * * ?";
            } else if (n % 3 == 1) {
                written = "0 0 " + pick("0 12 23") + " " + days();
            } else {
                zone = "UTC";
                written = (random.nextBoolean() ? "0" : field(0, 59, null)) + " " + (random.nextBoolean() ? "0" : field(0, 59, null))
                    + " " + field(0, 23, null) + " * * ?";
            }
            // Asked during the first pass of a repeated hour, Quartz takes it for the second.
            from = from.atZone(ZoneId.of(zone)).withLaterOffsetAtOverlap().toInstant();
            CronExpression schedule = new CronExpression(written);
            schedule.setTimeZone(TimeZone.getTimeZone(zone));
            StringJoiner ticks = new StringJoiner(" ");
            Date tick = Date.from(from);
            for (int count = 0; count < 6 && (tick = schedule.getTimeAfter(tick)) != null; count++) {
                ticks.add("" + tick.getTime() / 1000);
            }
            System.out.println(String.join("\t", written, zone, "" + from.getEpochSecond(), ticks.toString()));
        }
    }
}
