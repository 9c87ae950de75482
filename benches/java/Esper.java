package peers;

import com.espertech.esper.common.client.EPCompiled;
import com.espertech.esper.common.client.EventSender;
import com.espertech.esper.common.client.configuration.Configuration;
import com.espertech.esper.common.client.util.AccessorStyle;
import com.espertech.esper.common.client.util.StatementProperty;
import com.espertech.esper.common.client.util.StatementType;
import com.espertech.esper.compiler.client.CompilerArguments;
import com.espertech.esper.compiler.client.EPCompilerProvider;
import com.espertech.esper.runtime.client.EPEventService;
import com.espertech.esper.runtime.client.EPRuntime;
import com.espertech.esper.runtime.client.EPRuntimeProvider;
import com.espertech.esper.runtime.client.EPStatement;
import java.util.Map;

/** Esper on external time, over plain objects, with subscribers and without locks. */
public final class Esper extends Peer {
    public record Tick(long ts, String symbol, double price, long volume) {}

    public record Payment(long ts, long id, double amount) {}

    public record Step(long ts, long key, long value) {}

    public record Span(long ts, long cell, long length) {}

    public record Quote(long ts, String symbol, double price) {}

    public record Login(long ts, String who, boolean ok) {}

    public record Visit(long ts, String who, String step) {}

    public record Sample(long ts, long x) {}

    private static final Map<String, Class<?>> TYPES = Map.ofEntries(
            Map.entry("Tick", Tick.class),
            Map.entry("Order", Payment.class),
            Map.entry("Ack", Payment.class),
            Map.entry("A", Step.class),
            Map.entry("B", Step.class),
            Map.entry("C", Step.class),
            Map.entry("Call", Span.class),
            Map.entry("Outage", Span.class),
            Map.entry("Quote", Quote.class),
            Map.entry("Login", Login.class),
            Map.entry("Visit", Visit.class),
            Map.entry("Sample", Sample.class));

    private final Configuration configuration = new Configuration();
    private final EPCompiled compiled;
    /** Windows go by the events' own timestamps, so only a timer needs the clock moved. */
    private final boolean hasTimer;

    Esper(String statements) throws Exception {
        hasTimer = statements.contains("timer:");
        configuration.getCommon().getEventMeta().setDefaultAccessorStyle(AccessorStyle.PUBLIC);
        TYPES.forEach(configuration.getCommon()::addEventType);
        configuration.getCompiler().getByteCode().setAllowSubscriber(true);
        configuration.getRuntime().getExecution().setDisableLocking(true);
        var threading = configuration.getRuntime().getThreading();
        threading.setInternalTimerEnabled(false);
        threading.setListenerDispatchPreserveOrder(false);
        threading.setInsertIntoDispatchPreserveOrder(false);
        threading.setNamedWindowConsumerDispatchPreserveOrder(false);
        compiled = EPCompilerProvider.getCompiler()
                .compile(statements, new CompilerArguments(configuration));
    }

    @Override
    public Object create(String type, String[] fields, Object[] values) throws Exception {
        return TYPES.get(type).getConstructors()[0].newInstance(values);
    }

    @Override
    long run(Events events, int count, Tally tally) throws Exception {
        EPRuntime runtime = EPRuntimeProvider.getRuntime("workload", configuration);
        EPEventService service = runtime.getEventService();
        service.advanceTime(events.start());
        var deployment = runtime.getDeploymentService().deploy(compiled);
        for (EPStatement statement : deployment.getStatements()) {
            if (statement.getProperty(StatementProperty.STATEMENTTYPE) != StatementType.CREATE_CONTEXT) {
                statement.setSubscriber(tally);
            }
        }
        EventSender[] senders = events.typeNames().stream()
                .map(service::getEventSender)
                .toArray(EventSender[]::new);
        Object[] objects = events.objects();
        byte[] types = events.types();

        long began = System.nanoTime();
        for (int i = 0; i < count; i++) {
            if (hasTimer) {
                service.advanceTime(events.start() + i);
            }
            senders[types[i]].sendEvent(objects[i]);
        }
        long nanoseconds = System.nanoTime() - began;
        runtime.destroy();
        return nanoseconds;
    }
}
