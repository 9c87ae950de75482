package peers;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/**
 * One engine with one workload in memory. After a warm-up it prints {@code ready}, then answers
 * each line on standard input with a run in a new session: {@code seconds count checksum}.
 *
 * <p>Arguments: engine, rules file, first timestamp, event count, then {@code Type=path} for each
 * input.
 */
public abstract class Peer implements Events.Factory {
    /** Enough for the JIT's last tier; several sessions, so that it sees one end. */
    private static final int WARM_UP_EVENTS = 200_000;
    private static final int WARM_UP_RUNS = 3;

    /** Feeds the first {@code count} events to a new session; returns the nanoseconds of that. */
    abstract long run(Events events, int count, Tally tally) throws Exception;

    public static void main(String[] arguments) throws Exception {
        String rules = Files.readString(Path.of(arguments[1]));
        int count = Integer.parseInt(arguments[3]);
        List<String> inputs = List.of(arguments).subList(4, arguments.length);
        Peer peer = arguments[0].equals("drools") ? new Drools(rules) : new Esper(rules);
        Events events = Events.load(Long.parseLong(arguments[2]), count, inputs, peer);

        for (int i = 0; i < WARM_UP_RUNS; i++) {
            peer.run(events, Math.min(count / WARM_UP_RUNS, WARM_UP_EVENTS), new Tally());
        }
        System.gc();
        System.out.println("ready");

        var requests = new BufferedReader(new InputStreamReader(System.in));
        while (requests.readLine() != null) {
            var tally = new Tally();
            double seconds = peer.run(events, count, tally) / 1e9;
            // Before the answer, so that the next contender has the machine to itself.
            System.gc();
            System.out.println(
                    seconds + " " + tally.count + " " + Long.toUnsignedString(tally.checksum));
        }
    }
}
