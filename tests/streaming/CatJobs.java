import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.Arrays;
import org.apache.hadoop.conf.Configured;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapred.JobClient;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.MapReduceBase;
import org.apache.hadoop.mapred.Mapper;
import org.apache.hadoop.mapred.OutputCollector;
import org.apache.hadoop.mapred.Reporter;
import org.apache.hadoop.util.Tool;
import org.apache.hadoop.util.ToolRunner;

/** Runs one job for each argument, a file with a NAME=VALUE property on each line. */
public class CatJobs extends Configured implements Tool {
    /** Stands for `-mapper cat`, since these jars lack the classes that start commands. */
    public static class Cat extends MapReduceBase implements Mapper<LongWritable, Text, Text, Text> {
        private byte separator;
        private int fields;

        @Override
        public void configure(JobConf job) {
            separator = (byte) job.get("stream.map.output.field.separator", "\t").charAt(0);
            fields = job.getInt("stream.num.map.output.key.fields", 1);
        }

        @Override
        public void map(LongWritable offset, Text line, OutputCollector<Text, Text> out, Reporter r)
                throws IOException {
            byte[] bytes = line.copyBytes();
            int end = 0;
            for (int left = fields; end < bytes.length; end++) {
                if (bytes[end] == separator && --left == 0) {
                    break;
                }
            }
            byte[] value = Arrays.copyOfRange(bytes, Math.min(end + 1, bytes.length), bytes.length);
            out.collect(new Text(Arrays.copyOf(bytes, end)), new Text(value));
        }
    }

    @Override
    public int run(String[] files) throws Exception {
        for (String file : files) {
            JobConf job = new JobConf(getConf());
            for (String line : Files.readAllLines(Paths.get(file))) {
                String[] property = line.split("=", 2);
                job.set(property[0], property[1]);
            }
            JobClient.runJob(job);
        }
        return 0;
    }

    public static void main(String[] arguments) throws Exception {
        System.exit(ToolRunner.run(new CatJobs(), arguments));
    }
}
