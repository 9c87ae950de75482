package peers;

import java.io.BufferedReader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** A workload's events as the engine's own objects, in time order: one for each millisecond, as a rule. */
record Events(long start, Object[] objects, byte[] types, List<String> typeNames) {
    private static final int MILLIS_PER_EVENT = Integer.getInteger("millisPerEvent", 1);

    /** Makes an engine's object from the cells of a row. */
    interface Factory {
        Object create(String type, String[] fields, Object[] values) throws Exception;
    }

    /** Reads the first {@code count} events from inputs spelled {@code Type=path}. */
    static Events load(long start, int count, List<String> inputs, Factory factory)
            throws Exception {
        var events = new Events(start, new Object[count], new byte[count], new ArrayList<>());
        var symbols = new HashMap<String, String>();
        for (String input : inputs) {
            String[] typeAndPath = input.split("=", 2);
            byte type = (byte) events.typeNames.size();
            events.typeNames.add(typeAndPath[0]);
            try (BufferedReader lines = Files.newBufferedReader(Path.of(typeAndPath[1]))) {
                String[] fields = lines.readLine().split(",");
                for (String line; (line = lines.readLine()) != null; ) {
                    Object[] values = parse(fields, line.split(","), symbols);
                    int offset = (int) (((Long) values[0] - start) / MILLIS_PER_EVENT);
                    if (offset >= count) {
                        break;
                    }
                    events.objects[offset] = factory.create(typeAndPath[0], fields, values);
                    events.types[offset] = type;
                }
            }
        }
        return events;
    }

    /** Equal symbols become one object, which spares the engine hashing and comparing them. */
    private static Object[] parse(String[] fields, String[] cells, Map<String, String> symbols) {
        Object[] values = new Object[cells.length];
        for (int i = 0; i < cells.length; i++) {
            values[i] = switch (fields[i]) {
                case "symbol", "who", "step" -> symbols.computeIfAbsent(cells[i], String::intern);
                case "price", "amount" -> Double.valueOf(cells[i]);
                case "ok" -> Boolean.valueOf(cells[i]);
                default -> Long.valueOf(cells[i]);
            };
        }
        return values;
    }
}
